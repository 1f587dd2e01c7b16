package io.nvmf4j.interop.host;

import static io.nvmf4j.interop.host.Fixtures.BLOCK;
import static io.nvmf4j.interop.host.Fixtures.failureOf;
import static io.nvmf4j.interop.host.Fixtures.filled;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.IoQueue;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.ClosedChannelException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

/** Many threads, interrupts, and closing among them. */
interface ThreadsContract {
    BlockDevice device();

    @Test
    default void servesAThousandVirtualThreads() throws Exception {
        List<Future<Boolean>> results = new ArrayList<>();
        try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int i = 0; i < 1000; i++) {
                long offset = i * 8L * BLOCK;
                int length = (1 + i % 8) * BLOCK;
                results.add(threads.submit(() -> {
                    boolean intact = true;
                    for (int round = 0; round < 3; round++) {
                        byte[] data = Fixtures.random(length, offset + round);
                        device().write(offset, data);
                        intact &= Arrays.equals(Fixtures.read(device(), offset, length), data);
                    }
                    return intact;
                }));
            }
        }
        assertThat(results).allMatch(Future::resultNow);
    }

    @Test
    default void letsDependentStagesBlockAndClose() throws Exception {
        CompletableFuture<Void> chain = device().flushAsync().thenRun(() -> {
            try {
                device().flushAsync().join();
                device().write(0, new byte[BLOCK]);
                device().close();
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        });
        chain.get();
        assertThatThrownBy(device()::flush).isInstanceOf(ClosedChannelException.class);
    }

    @Test
    default void refusesToCancel() throws Exception {
        CompletableFuture<Void> flush = device().flushAsync();
        assertThat(flush.cancel(true)).isFalse();
        assertThat(flush.get()).isNull();
    }

    @Test
    default void finishesAnInterruptedCallAndKeepsTheInterrupt() throws IOException {
        Thread.currentThread().interrupt();
        try {
            device().write(0, filled(BLOCK, 4));
        } finally {
            assertThat(Thread.interrupted()).isTrue();
        }
        assertThat(Fixtures.read(device(), 0, BLOCK)).containsOnly(4);
    }

    @Test
    default void waitsForIoWhenItClosesAndThenRefusesEverything() throws IOException {
        IoBuffer buffer = device().allocate(BLOCK);
        IoQueue queue = device().openQueue(1);
        queue.tryWrite(0, buffer, 0, BLOCK, 0);
        var writes = LongStream.range(0, 500)
                .mapToObj(i -> device().writeAsync(i * BLOCK, buffer))
                .toList();
        device().close();

        assertThat(writes).allMatch(write -> write.state() == Future.State.SUCCESS);
        assertThatThrownBy(() -> device().read(0, new byte[BLOCK])).isInstanceOf(ClosedChannelException.class);
        assertThatThrownBy(() -> device().allocate(BLOCK)).isInstanceOf(ClosedChannelException.class);
        assertThatThrownBy(() -> device().openQueue(1)).isInstanceOf(ClosedChannelException.class);
        failureOf(device().flushAsync(), ClosedChannelException.class);
        assertThatIllegalStateException().isThrownBy(() -> queue.tryFlush(0));
        assertThatIllegalStateException().isThrownBy(() -> buffer.segment().fill((byte) 0));
        buffer.close();
        queue.close();
    }

    @Test
    default void closesUnderBusyThreadsWithExceptionsOnly() throws Exception {
        IoBuffer buffer = device().allocate(BLOCK);
        IoQueue queue = device().openQueue(8);
        CountDownLatch busy = new CountDownLatch(2);
        try (ExecutorService threads = Executors.newFixedThreadPool(2)) {
            Future<?> blocking = threads.submit(() -> {
                for (byte[] data = new byte[64 * BLOCK]; ; busy.countDown()) {
                    device().write(0, data);
                }
            });
            Future<?> polled = threads.submit(() -> {
                for (; ; busy.countDown()) {
                    queue.tryWrite(0, buffer, 0, BLOCK, 0);
                    queue.await((_, _) -> {}, Fixtures.TIMEOUT);
                }
            });
            busy.await();
            device().close();
            failureOf(blocking, ClosedChannelException.class);
            failureOf(polled, IllegalStateException.class);
        }
    }
}
