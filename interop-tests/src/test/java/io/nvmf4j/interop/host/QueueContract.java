package io.nvmf4j.interop.host;

import static io.nvmf4j.interop.host.Fixtures.BLOCK;
import static io.nvmf4j.interop.host.Fixtures.filled;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.CompletionHandler;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.IoQueue;
import io.nvmf4j.initiator.IoStatus;
import io.nvmf4j.initiator.Options;
import java.io.IOException;
import java.util.Arrays;
import java.util.Map;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

/** The polled API completes each operation exactly once. */
interface QueueContract {
    BlockDevice device();

    @Test
    default void offersEveryOperationOnAQueue() throws IOException {
        try (IoBuffer buffer = Fixtures.buffer(device(), filled(4 * BLOCK, 9));
                IoQueue queue = device().openQueue(3)) {
            assertThat(queue.tryWrite(0, buffer, 0, 4 * BLOCK, -1)).isTrue();
            assertThat(queue.tryWriteDurably(4 * BLOCK, buffer, 0, BLOCK, Long.MAX_VALUE))
                    .isTrue();
            assertThat(Fixtures.drain(queue)).isEqualTo(Map.of(-1L, 0, Long.MAX_VALUE, 0));

            assertThat(queue.tryDiscard(0, BLOCK, 1) && queue.tryWriteZeroes(3 * BLOCK, BLOCK, 2) && queue.tryFlush(3))
                    .isTrue();
            assertThat(queue.tryRead(0, buffer, 0, BLOCK, 4)).as("a full queue").isFalse();
            assertThat(queue.pending()).isEqualTo(queue.depth());
            assertThat(Fixtures.drain(queue)).isEqualTo(Map.of(1L, 0, 2L, 0, 3L, 0));

            assertThat(queue.tryRead(2 * BLOCK, buffer, 0, 4 * BLOCK, 5)).isTrue();
            assertThat(Fixtures.drain(queue)).isEqualTo(Map.of(5L, 0));
            assertThat(Fixtures.firstOfEachBlock(buffer)).containsExactly(9, 0, 9, 0);
            assertThat(queue.await((_, _) -> {}, Options.FOREVER))
                    .as("nothing pending")
                    .isZero();
        }
    }

    @Test
    default void keepsADeepQueueFullFromItsHandler() throws IOException {
        int depth = 300;
        int total = 3000;
        try (IoBuffer buffer = Fixtures.buffer(device(), filled(BLOCK, 3));
                IoQueue queue = device().openQueue(depth)) {
            int[] reports = new int[total];
            LongStream.range(0, depth)
                    .forEach(tag -> assertThat(queue.tryWrite(tag * BLOCK, buffer, 0, BLOCK, tag))
                            .isTrue());
            CompletionHandler handler = (tag, status) -> {
                reports[(int) tag] += status == IoStatus.OK ? 1 : 100;
                assertThat(tag + depth >= total || queue.tryWrite((tag + depth) * BLOCK, buffer, 0, BLOCK, tag + depth))
                        .isTrue();
            };
            while (queue.pending() > 0) {
                queue.await(handler, Fixtures.TIMEOUT);
            }
            assertThat(reports).containsOnly(1);
            assertThat(Arrays.mismatch(Fixtures.read(device(), 0, total * BLOCK), filled(total * BLOCK, 3)))
                    .isEqualTo(-1);
        }
    }

    @Test
    default void losesNoCompletionWhenAHandlerThrows() throws IOException {
        try (IoQueue queue = device().openQueue(4)) {
            LongStream.range(0, 4).forEach(queue::tryFlush);
            CompletionHandler broken = (_, _) -> {
                throw new ArithmeticException();
            };
            assertThatThrownBy(() -> queue.await(broken, Fixtures.TIMEOUT)).isInstanceOf(ArithmeticException.class);
            assertThat(Fixtures.drain(queue)).hasSize(3);
        }
    }

    @Test
    default void finishesAQueuesOperationsWhenItCloses() throws IOException {
        try (IoBuffer buffer = Fixtures.buffer(device(), filled(BLOCK, 8))) {
            IoQueue queue = device().openQueue(2);
            queue.tryWrite(0, buffer, 0, BLOCK, 1);
            queue.close();
            queue.close();
            assertThatIllegalStateException().isThrownBy(() -> queue.tryFlush(2));
            assertThatIllegalStateException().isThrownBy(() -> queue.poll((_, _) -> {}));
        }
        assertThat(Fixtures.read(device(), 0, BLOCK)).containsOnly(8);
    }

    @Test
    default void opensQueuesAgainAndAgain() throws IOException {
        for (long i = 0; i < 70; i++) {
            try (IoQueue queue = device().openQueue(1)) {
                queue.tryFlush(i);
                assertThat(Fixtures.drain(queue)).isEqualTo(Map.of(i, IoStatus.OK));
            }
        }
    }
}
