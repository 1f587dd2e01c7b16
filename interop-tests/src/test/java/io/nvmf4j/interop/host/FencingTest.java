package io.nvmf4j.interop.host;

import static io.nvmf4j.interop.host.Fixtures.BLOCK;
import static io.nvmf4j.interop.host.Fixtures.failureOf;
import static io.nvmf4j.interop.host.Fixtures.filled;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.ConnectionLostException;
import io.nvmf4j.initiator.DeviceListener;
import io.nvmf4j.initiator.Discovery;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.PathStatus;
import io.nvmf4j.initiator.internal.device.InitiatorRuntime;
import io.nvmf4j.initiator.internal.device.InitiatorRuntime.Tuning;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Write A stalls in the target's disk, and its connection ends for the host only. A must not overwrite the later write
 * B.
 */
class FencingTest {
    private final ScriptedDisk disk = new ScriptedDisk(1 << 20);
    private final Options.Builder options =
            Options.builder().keepAliveTimeout(Duration.ofMinutes(10)).reconnectDelay(Duration.ofMillis(20));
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

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void holdsTheRetryUntilTheStalledWriteHasLanded(boolean secondPath) throws Exception {
        if (secondPath) {
            options.addPath(target.devices().getFirst());
        }
        try (BlockDevice device = BlockDevice.open(proxy.uri(), options.build());
                IoBuffer a = Fixtures.buffer(device, filled(BLOCK, 'A'))) {
            CompletableFuture<Void> write;
            try (ScriptedDisk.Stall stall = disk.stallNextWrite()) {
                write = device.writeAsync(0, a);
                stall.awaitArrival();
                CountDownLatch changes = new CountDownLatch(secondPath ? 1 : 2);
                device.addListener(new DeviceListener() {
                    @Override
                    public void onPathChanged(PathStatus path) {
                        changes.countDown();
                    }
                });
                proxy.abortHostSide(secondPath ? TcpProxy.Mode.DOWN : TcpProxy.Mode.UP);
                Fixtures.until(() -> changes.getCount() == 0);
                for (int i = 0; i < 10; i++) { // Round trips that, unlike I/O, do not wait for the stalled write.
                    Discovery.describe(target.devices().getFirst(), options.build());
                }
                assertThat(write).isNotDone();
                assertThat(disk.writes).hasValue(1);
            }
            write.get();
            device.write(0, filled(BLOCK, 'B'));
            assertThat(Fixtures.read(device, 0, BLOCK)).containsOnly('B');
        }
    }

    /**
     * Shows that the scenario detects missing fencing. It fails over to a path that is already connected, because the
     * target itself makes a new controller wait for earlier writes.
     */
    @Test
    void losesTheLaterWriteWithoutFencing() throws Exception {
        options.addPath(target.devices().getFirst());
        Tuning standard = Tuning.standard();
        InitiatorRuntime unsafe = new InitiatorRuntime(
                Platform.system(),
                new Tuning(false, standard.lendsReactors(), standard.ioThreads(), standard.callbacks()));
        try (BlockDevice device = unsafe.open(proxy.uri(), options.build());
                IoBuffer a = Fixtures.buffer(device, filled(BLOCK, 'A'));
                ScriptedDisk.Stall stall = disk.stallNextWrite()) {
            CompletableFuture<Void> write = device.writeAsync(0, a);
            stall.awaitArrival();
            proxy.abortHostSide(TcpProxy.Mode.DOWN);
            write.get();
            device.write(0, filled(BLOCK, 'B'));
            stall.close();
            stall.landed.get();
            assertThat(Fixtures.read(device, 0, BLOCK)).containsOnly('A');
        }
    }

    @Test
    void reportsAnUnknownOutcomeWhenKeepAliveIsOff() throws IOException {
        options.keepAliveTimeout(Duration.ZERO).connectTimeout(Duration.ofSeconds(2));
        try (BlockDevice device = BlockDevice.open(proxy.uri(), options.build());
                IoBuffer a = device.allocate(BLOCK);
                ScriptedDisk.Stall stall = disk.stallNextWrite()) {
            CompletableFuture<Void> write = device.writeAsync(0, a);
            stall.awaitArrival();
            proxy.abortHostSide(TcpProxy.Mode.UP);
            assertThat(failureOf(write, ConnectionLostException.class).outcomeUnknown())
                    .isTrue();
            assertThat(disk.writes).hasValue(1);
        }
    }
}
