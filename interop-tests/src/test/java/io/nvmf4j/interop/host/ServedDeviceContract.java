package io.nvmf4j.interop.host;

import static io.nvmf4j.interop.host.Fixtures.BLOCK;
import static io.nvmf4j.interop.host.Fixtures.NQN;
import static io.nvmf4j.interop.host.Fixtures.failureOf;
import static io.nvmf4j.interop.host.Fixtures.filled;
import static io.nvmf4j.interop.host.Fixtures.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.CommandFailedException;
import io.nvmf4j.initiator.CompletionHandler;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.IoQueue;
import io.nvmf4j.initiator.IoStatus;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.lang.management.ManagementFactory;
import java.net.URI;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The contract on an embedded target, with what only a real connection can show. A subclass chooses the transport. */
public abstract class ServedDeviceContract extends ClusterContract {
    private final ScriptedDisk disk = new ScriptedDisk(SIZE_BYTES);
    private Target target;

    /** Where the target listens, such as {@code nvme+rdma://192.0.2.1:0}. */
    protected abstract URI listener();

    protected Options options() {
        return Options.defaults();
    }

    @Override
    protected BlockDevice open() throws IOException {
        target = Fixtures.serve(listener(), disk);
        return BlockDevice.open(target.devices().getFirst(), options());
    }

    @Override
    protected void cleanUp() throws IOException {
        if (target != null) {
            target.close();
        }
    }

    @Test
    void flushesWhenItCloses() throws IOException {
        device.write(0, filled(BLOCK, 1));
        assertThat(disk.flushes).hasValue(0);
        device.close();
        assertThat(disk.flushes).hasPositiveValue();
    }

    @Test
    void keepsABufferBusyWhateverIsDoneToItsFuture() throws IOException {
        IoBuffer buffer = device.allocate(BLOCK);
        try (ScriptedDisk.Stall stall = disk.stallNextWrite()) {
            CompletableFuture<Void> write = device.writeAsync(0, buffer);
            stall.awaitArrival();
            assertThat(write.cancel(true)).isFalse();
            assertThat(write.complete(null)).isTrue();
            assertThatIllegalStateException().isThrownBy(buffer::close);
            assertThatIllegalStateException().isThrownBy(() -> device.readAsync(0, buffer));
        }
    }

    @Test
    void returnsFromAnInterruptedCallOnlyWhenItHasEnded() throws Exception {
        FutureTask<Boolean> call = new FutureTask<>(() -> {
            device.write(0, filled(BLOCK, 2));
            return Thread.interrupted();
        });
        try (ScriptedDisk.Stall stall = disk.stallNextWrite()) {
            Thread caller = Thread.ofVirtual().start(call);
            stall.awaitArrival();
            caller.interrupt();
            device.read(BLOCK, new byte[BLOCK]);
            assertThat(call).isNotDone();
        }
        assertThat(call.get()).isTrue();
        assertThat(disk.block(0)).containsOnly(2);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void sleepsInAwaitUntilTheAnswerComes(boolean virtual) throws Exception {
        try (IoBuffer buffer = device.allocate(BLOCK);
                IoQueue queue = device.openQueue(1)) {
            FutureTask<Map<Long, Integer>> sleeper = new FutureTask<>(() -> Fixtures.drain(queue));
            try (ScriptedDisk.Stall stall = disk.stallNextWrite()) {
                queue.tryWrite(0, buffer, 0, BLOCK, 1);
                assertThat(queue.await((_, _) -> {}, Duration.ofMillis(5))).isZero();
                Thread.currentThread().interrupt();
                assertThatThrownBy(() -> queue.await((_, _) -> {}, Options.FOREVER))
                        .isInstanceOf(InterruptedIOException.class);
                assertThat(Thread.interrupted()).isTrue();

                Thread thread = (virtual ? Thread.ofVirtual() : Thread.ofPlatform()).start(sleeper);
                stall.awaitArrival();
                until(() -> !virtual || thread.getState() == Thread.State.TIMED_WAITING);
            }
            assertThat(sleeper.get()).isEqualTo(Map.of(1L, IoStatus.OK));
        }
    }

    @Test
    void reportsTheTargetsStatusOnEveryApi() throws IOException {
        disk.failWrites = true;
        try (IoBuffer buffer = device.allocate(BLOCK);
                IoQueue queue = device.openQueue(1)) {
            CommandFailedException blocking =
                    catchThrowableOfType(CommandFailedException.class, () -> device.write(BLOCK, new byte[BLOCK]));
            assertThat(blocking).hasMessageContainingAll("write of 4096 bytes at offset 4096", NQN, "Write Fault");
            assertThat(blocking.nvmeStatus()).hasValue(0x280);
            assertThat(blocking.mayHaveWritten()).isTrue();
            assertThat(failureOf(device.writeAsync(BLOCK, buffer), CommandFailedException.class))
                    .hasMessage(blocking.getMessage());

            queue.tryWrite(0, buffer, 0, BLOCK, 1);
            int status = Fixtures.drain(queue).get(1L);
            assertThat(IoStatus.nvmeStatus(status)).isEqualTo(0x280);
            assertThat(IoStatus.mayHaveWritten(status)).isTrue();
            assertThatThrownBy(() -> IoStatus.check(status))
                    .isInstanceOf(CommandFailedException.class)
                    .hasMessageContaining("Write Fault");
            assertThatThrownBy(() -> device.write(0, new byte[8 << 20])).isInstanceOf(CommandFailedException.class);
        }
        disk.failWrites = false;
        device.write(0, filled(8 << 20, 1));
        assertThat(disk.block(BLOCK)).containsOnly(1);
    }

    @Test
    @Tag("allocation")
    void allocatesNothingOnThePolledApi() throws IOException {
        var threads = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
        try (IoBuffer buffer = device.allocate(2 * BLOCK);
                IoQueue queue = device.openQueue(2)) {
            int[] failures = {0};
            CompletionHandler handler = (_, status) -> failures[0] += status == IoStatus.OK ? 0 : 1;
            // Takes the minimum over many rounds, since a native call allocates until it is compiled.
            long leastBytes = Long.MAX_VALUE;
            for (int round = 0; round < 1000 && leastBytes > 0; round++) {
                long beforeBytes = threads.getCurrentThreadAllocatedBytes();
                for (int batch = 0; batch < 200; batch++) {
                    queue.tryRead(0, buffer, 0, BLOCK, 0);
                    queue.tryWrite(BLOCK, buffer, BLOCK, BLOCK, 0);
                    while (queue.pending() > 0) {
                        queue.await(handler, Fixtures.TIMEOUT);
                    }
                }
                leastBytes = Math.min(leastBytes, threads.getCurrentThreadAllocatedBytes() - beforeBytes);
            }
            assertThat(leastBytes).isZero();
            assertThat(failures[0]).isZero();
        }
    }
}
