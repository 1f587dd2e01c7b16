package io.nvmf4j.interop.host;

import static io.nvmf4j.interop.host.BlockDeviceContract.SIZE_BYTES;
import static io.nvmf4j.interop.host.Fixtures.BLOCK;
import static io.nvmf4j.interop.host.Fixtures.failureOf;
import static io.nvmf4j.interop.host.Fixtures.filled;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.IoQueue;
import io.nvmf4j.initiator.IoStatus;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

/** A wrong call throws, and changes nothing. */
interface MisuseContract {
    BlockDevice device();

    @Test
    default void refusesBadRangesAndChangesNothing() throws IOException {
        try (IoBuffer buffer = Fixtures.buffer(device(), filled(2 * BLOCK, 1));
                IoQueue queue = device().openQueue(1)) {
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> device().write(512, filled(BLOCK, 1)))
                    .withMessageContaining("block size, 4096");
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> device().write(0, filled(100, 1)))
                    .withMessageContaining("block size, 4096");
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> queue.tryWrite(0, buffer, 0, 512, 0))
                    .withMessageContaining("block size, 4096");
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> device().writeAsync(SIZE_BYTES - BLOCK, buffer))
                    .withMessageContaining(SIZE_BYTES + " bytes");
            assertThatIllegalArgumentException().isThrownBy(() -> device().discard(-BLOCK, BLOCK));
            assertThatIllegalArgumentException().isThrownBy(() -> device().writeZeroes(BLOCK, Long.MAX_VALUE & -BLOCK));
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> device().read(0, buffer.segment().asReadOnly()));
            assertThatIllegalArgumentException().isThrownBy(() -> device().allocate(0));
            assertThatIllegalArgumentException().isThrownBy(() -> device().openQueue(0));
            assertThatThrownBy(() -> device().writeAsync(0, buffer, BLOCK, 2 * BLOCK))
                    .isInstanceOf(IndexOutOfBoundsException.class);
            assertThatThrownBy(() -> queue.tryRead(0, buffer, -1, BLOCK, 0))
                    .isInstanceOf(IndexOutOfBoundsException.class);
            assertThat(queue.pending()).isZero();
        }
        assertThat(Fixtures.read(device(), 0, 2 * BLOCK)).containsOnly(0);
        assertThat(Fixtures.read(device(), SIZE_BYTES - BLOCK, BLOCK)).containsOnly(0);
    }

    @Test
    default void refusesAForeignBufferButCopiesItsSegment() throws IOException {
        try (BlockDevice other = BlockDevice.inMemory(BLOCK, BLOCK);
                IoBuffer foreign = Fixtures.buffer(other, filled(BLOCK, 6));
                IoQueue queue = device().openQueue(1)) {
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> device().readAsync(0, foreign))
                    .withMessageContaining("another device");
            assertThatIllegalArgumentException().isThrownBy(() -> queue.tryWrite(0, foreign, 0, BLOCK, 0));
            device().write(0, foreign.segment());
        }
        assertThat(Fixtures.read(device(), 0, BLOCK)).containsOnly(6);
    }

    @Test
    default void refusesAClosedBufferAndItsSegment() throws IOException {
        IoBuffer buffer = Fixtures.buffer(device(), filled(BLOCK, 6));
        MemorySegment kept = buffer.segment();
        ByteBuffer view = kept.asByteBuffer();
        buffer.close();
        buffer.close();
        try (IoBuffer next = device().allocate(BLOCK);
                IoQueue queue = device().openQueue(1)) {
            assertThat(Fixtures.content(next)).containsOnly(0);
            assertThatIllegalStateException().isThrownBy(() -> kept.get(ValueLayout.JAVA_BYTE, 0));
            assertThatIllegalStateException().isThrownBy(() -> view.get(0));
            assertThatIllegalStateException().isThrownBy(() -> device().write(0, kept));
            assertThatIllegalStateException().isThrownBy(() -> device().read(0, kept));
            assertThatIllegalStateException().isThrownBy(() -> device().readAsync(0, buffer));
            assertThatIllegalStateException().isThrownBy(() -> queue.tryRead(0, buffer, 0, BLOCK, 0));
        }
    }

    @Test
    default void refusesABusyRangeOnEveryApi() throws Exception {
        try (IoBuffer buffer = device().allocate(4 * BLOCK);
                IoQueue queue = device().openQueue(4);
                IoQueue second = device().openQueue(1)) {
            queue.tryRead(0, buffer, 0, 2 * BLOCK, 1);
            queue.tryWrite(4 * BLOCK, buffer, 2 * BLOCK, BLOCK, 2);
            assertThatIllegalStateException()
                    .isThrownBy(() -> queue.tryRead(0, buffer, BLOCK, BLOCK, 3))
                    .withMessageContaining("busy");
            assertThatIllegalStateException().isThrownBy(() -> second.tryWrite(0, buffer, BLOCK, BLOCK, 3));
            assertThatIllegalStateException().isThrownBy(() -> device().readAsync(0, buffer, 2 * BLOCK, BLOCK));
            assertThatIllegalStateException().isThrownBy(() -> device().write(0, buffer.segment()));
            assertThatIllegalStateException().isThrownBy(buffer::close);
            device().writeAsync(8 * BLOCK, buffer, 2 * BLOCK, BLOCK).get();
            device().readAsync(0, buffer, 3 * BLOCK, BLOCK).get();

            assertThat(Fixtures.drain(queue)).containsOnlyKeys(1L, 2L);
            device().readAsync(0, buffer).get();
        }
    }

    @Test
    default void refusesASecondThreadWhileOneIsInsideAQueue() throws Exception {
        try (IoBuffer buffer = device().allocate(BLOCK);
                IoQueue queue = device().openQueue(4)) {
            List<Runnable> calls = List.of(
                    () -> queue.tryRead(0, buffer, 0, BLOCK, 2),
                    () -> queue.tryFlush(2),
                    () -> queue.tryCopy(0, BLOCK, BLOCK, 2),
                    () -> queue.poll((_, _) -> {}));
            queue.tryFlush(1);
            int reported = queue.await(
                    (_, _) -> {
                        for (Runnable call : calls) {
                            assertThat(failureOf(CompletableFuture.runAsync(call), IllegalStateException.class))
                                    .hasMessageContaining("two threads");
                        }
                    },
                    Fixtures.TIMEOUT);
            assertThat(reported).isOne();
            assertThat(queue.pending()).isZero();

            CompletableFuture.runAsync(calls.getFirst()).get();
            assertThat(Fixtures.drain(queue)).isEqualTo(Map.of(2L, IoStatus.OK));
        }
    }
}
