package io.nvmf4j.interop.host;

import static io.nvmf4j.interop.host.Fixtures.BLOCK;
import static io.nvmf4j.interop.host.Fixtures.NQN;
import static io.nvmf4j.interop.host.Fixtures.failureOf;
import static io.nvmf4j.interop.host.Fixtures.filled;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Backends;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.CacheLostException;
import io.nvmf4j.initiator.ConnectionLostException;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.IoQueue;
import io.nvmf4j.initiator.IoStatus;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.PathStatus.State;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What a device with one path does when its connection or its target fails. */
class ReconnectTest {
    private final ScriptedDisk disk = new ScriptedDisk(1 << 20);
    private final Options.Builder options = Options.builder().reconnectDelay(Duration.ofMillis(20));
    private Target target;
    private TcpProxy proxy;

    @BeforeEach
    void serve() throws IOException {
        target = Fixtures.serve(Fixtures.LOOPBACK, disk);
        proxy = new TcpProxy(target.listeners().getFirst());
    }

    @AfterEach
    void stop() throws IOException {
        proxy.close();
        target.close();
    }

    @Test
    void survivesAbortedConnectionsOnEveryApi() throws Exception {
        try (BlockDevice device = open();
                Load load = new Load(device)) {
            for (int i = 0; i < 20; i++) {
                proxy.abort();
                load.awaitProgress();
            }
        }
    }

    @Test
    void survivesAHundredRestartsOfAFileTarget(@TempDir Path directory) throws Exception {
        Path file = Files.write(directory.resolve("disk"), new byte[1 << 20]);
        restartOnFile(file);
        try (BlockDevice device = open();
                Load load = new Load(device)) {
            for (int i = 0; i < 100; i++) {
                device.write((1 << 20) - BLOCK, filled(BLOCK, i));
                restartOnFile(file);
                load.awaitProgress();
            }
        }
        assertThat(Files.readAllBytes(file)).endsWith(filled(BLOCK, 99));
    }

    @Test
    void reconnectsAQueueThatNobodyPolls() throws IOException {
        try (BlockDevice device = open();
                IoBuffer buffer = Fixtures.buffer(device, filled(BLOCK, 1));
                IoQueue queue = device.openQueue(1)) {
            for (int i = 0; i < 3; i++) {
                proxy.abort();
                device.flush();
            }
            queue.tryWrite(0, buffer, 0, BLOCK, 0);
            assertThat(Fixtures.drain(queue)).containsValue(IoStatus.OK);
        }
    }

    @Test
    void failsAtOnceWithoutALossTimeout() throws IOException {
        options.controllerLossTimeout(Duration.ZERO).keepAliveTimeout(Duration.ofMinutes(10));
        try (BlockDevice device = open();
                IoBuffer buffer = device.allocate(BLOCK);
                ScriptedDisk.Stall stall = disk.stallNextWrite()) {
            CompletableFuture<Void> write = device.writeAsync(0, buffer);
            stall.awaitArrival();
            proxy.abort();
            ConnectionLostException lost = failureOf(write, ConnectionLostException.class);
            assertThat(lost.outcomeUnknown() && lost.mayHaveWritten()).isTrue();

            ConnectionLostException later = failureOf(device.writeAsync(0, buffer), ConnectionLostException.class);
            assertThat(later.outcomeUnknown() || later.mayHaveWritten()).isFalse();
            assertThat(device.paths().getFirst().state()).isEqualTo(State.FAILED);
            assertThatThrownBy(() -> device.openQueue(1)).isInstanceOf(ConnectionLostException.class);
        }
    }

    @Test
    void endsEveryCallOnASilentLink() throws IOException {
        options.keepAliveTimeout(Duration.ofSeconds(1)).controllerLossTimeout(Duration.ofMillis(200));
        try (BlockDevice device = open();
                IoBuffer buffer = device.allocate(2 * BLOCK);
                IoQueue queue = device.openQueue(1)) {
            proxy.set(TcpProxy.Mode.SILENT);
            CompletableFuture<Void> write = device.writeAsync(0, buffer, 0, BLOCK);
            queue.tryRead(0, buffer, BLOCK, BLOCK, 0);
            assertThat(IoStatus.toException(Fixtures.drain(queue).get(0L))).isInstanceOf(ConnectionLostException.class);
            ConnectionLostException lost = failureOf(write, ConnectionLostException.class);
            assertThat(lost).hasMessageContaining("not reconnected within 200 ms");
            assertThat(lost.mayHaveWritten()).isTrue();
            assertThat(lost.outcomeUnknown()).as("fenced by the clock").isFalse();
        }
    }

    @Test
    void failsIoFastButGoesOnReconnecting() throws IOException {
        options.fastIoFailTimeout(Duration.ofMillis(50));
        try (BlockDevice device = open()) {
            proxy.set(TcpProxy.Mode.DOWN);
            assertThatThrownBy(() -> Fixtures.read(device, 0, BLOCK))
                    .isInstanceOf(ConnectionLostException.class)
                    .hasMessageContaining("is reconnecting");
            proxy.set(TcpProxy.Mode.UP);
            Fixtures.untilPaths(device, State.OPTIMIZED);
            assertThat(Fixtures.read(device, 0, BLOCK)).containsOnly(0);
        }
    }

    @Test
    void letsAnInterruptEndTheWaitForAPath() throws IOException {
        BlockDevice device = open();
        device.write(0, filled(BLOCK, 1));
        proxy.set(TcpProxy.Mode.DOWN);
        Fixtures.untilPaths(device, State.RECONNECTING);
        Thread.currentThread().interrupt();
        assertThatThrownBy(() -> Fixtures.read(device, 0, BLOCK)).isInstanceOf(InterruptedIOException.class);
        assertThatThrownBy(device::close)
                .isInstanceOf(ConnectionLostException.class)
                .hasMessageContaining("flush");
        assertThat(Thread.interrupted()).isTrue();
    }

    @Test
    void neverWritesToAnotherDisk() throws IOException {
        ScriptedDisk other = new ScriptedDisk(1 << 20);
        try (BlockDevice device = open()) {
            restart(other);
            Fixtures.untilPaths(device, State.FAILED);
            assertThatThrownBy(() -> device.write(0, new byte[BLOCK]))
                    .isInstanceOf(ConnectionLostException.class)
                    .hasMessageContaining("another disk");
        }
        assertThat(other.writes).hasValue(0);
    }

    @Test
    void obeysDoNotRetry() throws IOException {
        try (BlockDevice device = open()) {
            target.putSubsystem(Subsystem.builder(NQN)
                    .namespace(disk)
                    .allowHost("nqn.someone-else")
                    .build());
            Fixtures.untilPaths(device, State.FAILED);
            assertThat(device.paths().getFirst().detail()).contains("is not allowed", "do not retry");
        }
    }

    @Test
    void failsEveryFlushAfterALostCacheUntilItIsAcknowledged() throws IOException {
        try (BlockDevice device = open()) {
            device.write(0, filled(BLOCK, 1));
            restart(disk);
            assertThatThrownBy(device::flush).isInstanceOf(CacheLostException.class);
            assertThatThrownBy(device::flush).isInstanceOf(CacheLostException.class);
            device.acknowledgeCacheLoss();
            device.write(0, filled(BLOCK, 1));
            device.flush();

            device.writeDurably(0, filled(BLOCK, 2));
            restart(disk);
            device.flush();

            device.write(0, filled(BLOCK, 3));
            restart(disk);
            assertThatThrownBy(device::close).isInstanceOf(CacheLostException.class);
        }
    }

    @Test
    void acceptsALostCacheIfAskedTo() throws IOException {
        options.acceptLostCache(true);
        try (BlockDevice device = open()) {
            device.write(0, filled(BLOCK, 1));
            restart(disk);
            device.flush();
            assertThat(Fixtures.read(device, 0, BLOCK)).containsOnly(1);
        }
    }

    private BlockDevice open() throws IOException {
        return BlockDevice.open(proxy.uri(), options.build());
    }

    private void restart(Backend backend) throws IOException {
        replaceTarget(() -> Fixtures.serve(Fixtures.LOOPBACK, backend));
    }

    private void restartOnFile(Path file) throws IOException {
        replaceTarget(() -> Target.builder()
                .listen(Fixtures.LOOPBACK)
                .stateDirectory(file.resolveSibling("state"))
                .subsystem(Fixtures.subsystem(Backends.file(file).open()))
                .start());
    }

    private interface Starter {
        Target start() throws IOException;
    }

    /** The proxy is down during the restart, because another process may take the old port. */
    private void replaceTarget(Starter starter) throws IOException {
        proxy.set(TcpProxy.Mode.DOWN);
        target.close();
        target = starter.start();
        proxy.forwardTo(target.listeners().getFirst());
        proxy.set(TcpProxy.Mode.UP);
    }
}
