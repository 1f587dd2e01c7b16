package io.nvmf4j.interop.host;

import static io.nvmf4j.initiator.ReservationCommand.acquire;
import static io.nvmf4j.initiator.ReservationCommand.preemptAndAbort;
import static io.nvmf4j.initiator.ReservationCommand.register;
import static io.nvmf4j.initiator.ReservationType.WRITE_EXCLUSIVE;
import static io.nvmf4j.interop.host.Fixtures.BLOCK;
import static io.nvmf4j.interop.host.Fixtures.failureOf;
import static io.nvmf4j.interop.host.Fixtures.filled;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.tuple;

import io.nvmf4j.backends.Backends;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.CommandFailedException;
import io.nvmf4j.initiator.ConnectionLostException;
import io.nvmf4j.initiator.DeviceListener;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.PathStatus;
import io.nvmf4j.initiator.ReservationNotice;
import io.nvmf4j.initiator.ReservationReport.Registrant;
import io.nvmf4j.target.Namespace;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Several hosts on one namespace of a target with two reactors, and what a lost connection means for them. */
class ClusterTest {
    private final ScriptedDisk disk = new ScriptedDisk(1 << 20);
    private final List<AutoCloseable> open = new ArrayList<>();
    private Target target;

    @TempDir
    Path directory;

    private URI serve(Namespace.Builder namespace) throws IOException {
        target = Target.builder()
                .listen(Fixtures.LOOPBACK)
                .reactors(2)
                .stateDirectory(directory)
                .subsystem(Subsystem.builder(Fixtures.NQN)
                        .namespace(namespace.build())
                        .build())
                .start();
        open.add(target);
        return target.devices().getFirst();
    }

    private TcpProxy proxy() throws IOException {
        TcpProxy proxy = new TcpProxy(target.listeners().getFirst());
        open.add(proxy);
        return proxy;
    }

    private BlockDevice host(URI uri, int number) throws IOException {
        BlockDevice device = BlockDevice.open(
                uri,
                Options.builder()
                        .hostNqn("nqn.2026-12.org.example:host" + number)
                        .hostId(new UUID(1, number))
                        .keepAliveTimeout(Duration.ofMinutes(10))
                        .reconnectDelay(Duration.ofMillis(20))
                        .build());
        open.add(device);
        return device;
    }

    @AfterEach
    void closeAll() throws Exception {
        while (!open.isEmpty()) {
            open.removeLast().close();
        }
    }

    @Test
    void twoHostsCountWithoutLossAmongLargeWrites() throws Exception {
        URI uri = serve(Namespace.builder(
                Backends.file(directory.resolve("disk")).createWithSize(1 << 20).open()));
        List<Future<?>> counters = new ArrayList<>();
        try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
            for (BlockDevice device : List.of(host(uri, 1), host(uri, 2))) {
                IoBuffer large = device.allocate(128 << 10);
                for (int i = 0; i < 2; i++) {
                    counters.add(threads.submit(() -> {
                        for (int won = 0; won < 25; ) {
                            byte[] seen = Fixtures.read(device, 0, BLOCK);
                            byte[] next = ByteBuffer.allocate(BLOCK)
                                    .putInt(ByteBuffer.wrap(seen).getInt() + 1)
                                    .array();
                            CompletableFuture<Void> write = device.writeAsync(BLOCK, large);
                            won += device.compareAndWrite(0, seen, next) ? 1 : 0;
                            write.get();
                        }
                        return null;
                    }));
                }
            }
        }
        for (Future<?> counter : counters) {
            counter.get();
        }
        assertThat(ByteBuffer.wrap(Fixtures.read(host(uri, 3), 0, BLOCK)).getInt())
                .isEqualTo(100);
    }

    /** Waits by a listener, because I/O on the new connection would wait for the stalled write. */
    private static void abortAndAwaitReconnect(TcpProxy proxy, BlockDevice device) throws Exception {
        CountDownLatch downAndUp = new CountDownLatch(2);
        device.addListener(new DeviceListener() {
            @Override
            public void onPathChanged(PathStatus path) {
                downAndUp.countDown();
            }
        });
        proxy.abortHostSide(TcpProxy.Mode.UP);
        Fixtures.until(() -> downAndUp.getCount() == 0);
    }

    @Test
    void aCompareAndWriteInDoubtFailsOnceItIsFencedAndIsNotSentAgain() throws Exception {
        serve(Namespace.builder(disk));
        TcpProxy proxy = proxy();
        BlockDevice device = host(proxy.uri(), 1);
        IoBuffer both = device.allocate(2 * BLOCK);
        both.segment().asSlice(BLOCK).fill((byte) 1);
        CompletableFuture<Boolean> swap;
        try (ScriptedDisk.Stall stall = disk.stallNextWrite()) {
            swap = device.compareAndWriteAsync(0, both, 0, BLOCK);
            stall.awaitArrival();
            abortAndAwaitReconnect(proxy, device);
            assertThat(swap).isNotDone();
        }
        // A retry would have found the data of the first attempt, and wrongly reported a mismatch.
        ConnectionLostException lost = failureOf(swap, ConnectionLostException.class);
        assertThat(lost).hasMessageContaining("not sent twice");
        assertThat(lost.mayHaveWritten()).isTrue();
        assertThat(lost.outcomeUnknown()).isFalse();
        assertThat(Fixtures.read(device, 0, BLOCK)).containsOnly(1);
    }

    @Test
    void aReservationCommandInDoubtIsNotSentAgain() throws Exception {
        URI uri = serve(Namespace.builder(disk));
        TcpProxy proxy = proxy();
        BlockDevice victim = host(uri, 1);
        BlockDevice fencer = host(proxy.uri(), 2);
        victim.reserve(register(1));
        fencer.reserve(register(2));
        try (ScriptedDisk.Stall stall = disk.stallNextWrite()) {
            CompletableFuture<Void> write = victim.writeAsync(0, victim.allocate(BLOCK));
            stall.awaitArrival();
            CompletableFuture<Void> fence = fencer.reserveAsync(preemptAndAbort(2, 1, WRITE_EXCLUSIVE));
            Fixtures.until(() -> victim.reservationsAsync().join().generation() == 3);
            proxy.abortHostSide(TcpProxy.Mode.UP);
            victim.reserve(register(1));
            stall.close();
            write.get();
            assertThat(failureOf(fence, ConnectionLostException.class).mayHaveWritten())
                    .isTrue();
        }
        assertThat(fencer.reservations().registrants())
                .extracting(Registrant::key)
                .containsExactly(2L, 1L);
    }

    @Test
    void aCopyInDoubtIsSentAgainOnceItIsFenced() throws Exception {
        serve(Namespace.builder(disk));
        TcpProxy proxy = proxy();
        BlockDevice device = host(proxy.uri(), 1);
        device.writeDurably(0, filled(BLOCK, 4));
        CompletableFuture<Void> copy;
        try (ScriptedDisk.Stall stall = disk.stallNextWrite()) {
            copy = device.copyAsync(0, BLOCK, BLOCK);
            stall.awaitArrival();
            abortAndAwaitReconnect(proxy, device);
            assertThat(copy).isNotDone();
        }
        copy.get();
        assertThat(disk.writes).hasValue(3);
        assertThat(disk.block(BLOCK)).containsOnly(4);
    }

    @Test
    void aPreemptedHostIsNotifiedAndStaysFencedAcrossARestart() throws Exception {
        URI uri = serve(Namespace.builder(disk));
        BlockDevice victim = host(uri, 1);
        List<ReservationNotice> notices = new CopyOnWriteArrayList<>();
        victim.addListener(new DeviceListener() {
            @Override
            public void onReservationNotice(ReservationNotice notice) {
                notices.add(notice);
            }
        });
        BlockDevice fencer = host(uri, 2);
        fencer.reserve(register(2));
        for (int round = 1; round <= 2; round++) {
            victim.reserve(register(1));
            if (round == 1) {
                victim.reserve(acquire(1, WRITE_EXCLUSIVE));
            }
            fencer.reserve(preemptAndAbort(2, 1, WRITE_EXCLUSIVE));
            int expected = round;
            Fixtures.until(() -> notices.size() == expected);
        }
        assertThat(notices).containsOnly(ReservationNotice.REGISTRATION_PREEMPTED);
        closeAll();

        BlockDevice returned = host(serve(Namespace.builder(disk)), 1);
        assertThatThrownBy(() -> returned.write(0, filled(BLOCK, 1)))
                .isInstanceOfSatisfying(
                        CommandFailedException.class,
                        refusal -> assertThat(refusal.isReservationConflict()).isTrue());
        assertThat(returned.reservations().persistent()).isTrue();
        assertThat(returned.reservations().registrants())
                .extracting(Registrant::hostId, Registrant::holdsReservation)
                .containsExactly(tuple(new UUID(1, 2), true));
    }

    @Test
    void reservationsCanBeSwitchedOff() throws IOException {
        BlockDevice device = host(serve(Namespace.builder(disk).reservations(false)), 1);
        assertThat(device.geometry().supportsReservations()).isFalse();
        assertThatThrownBy(() -> device.reserve(register(1)))
                .isInstanceOf(CommandFailedException.class)
                .hasMessageContaining("does not support");
    }

    @Test
    void aRateLimitCanBeLiftedWhileCommandsWait() throws Exception {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Namespace.builder(disk).maxBytesPerSecond(200))
                .withMessageContaining("4096");
        BlockDevice device = host(serve(Namespace.builder(disk).maxBytesPerSecond(4096)), 1);
        IoBuffer buffer = device.allocate(1 << 20);
        device.readAsync(0, buffer).get();
        CompletableFuture<Void> waiting = device.writeAsync(0, buffer, 0, BLOCK);
        device.flush();
        assertThat(waiting).isNotDone();
        target.putSubsystem(Subsystem.builder(Fixtures.NQN).namespace(disk).build());
        assertThat(waiting).succeedsWithin(Fixtures.TIMEOUT);
    }
}
