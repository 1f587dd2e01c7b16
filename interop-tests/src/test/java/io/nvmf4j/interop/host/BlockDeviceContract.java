package io.nvmf4j.interop.host;

import static io.nvmf4j.interop.host.Fixtures.BLOCK;
import static io.nvmf4j.interop.host.Fixtures.failureOf;
import static io.nvmf4j.interop.host.Fixtures.filled;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.CompletionHandler;
import io.nvmf4j.initiator.Geometry;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.IoQueue;
import io.nvmf4j.initiator.IoStatus;
import io.nvmf4j.initiator.Options;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.SeekableByteChannel;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What every {@link BlockDevice} promises. A subclass supplies the device. */
public abstract class BlockDeviceContract {
    protected static final long SIZE_BYTES = 40 << 20;

    BlockDevice device;

    /** A writable device of {@link #SIZE_BYTES} with 4 KiB blocks. The first of each test is zeroed. */
    protected abstract BlockDevice open() throws IOException;

    /** Ends what {@link #open} needed. */
    protected void cleanUp() throws IOException {}

    @BeforeEach
    void openDevice() throws IOException {
        device = open();
    }

    @AfterEach
    void closeDevice() throws IOException {
        try (BlockDevice closing = device) {
            assertThat(closing).isNotNull();
        } finally {
            cleanUp();
        }
    }

    @Test
    void statesItsGeometry() {
        Geometry geometry = device.geometry();
        assertThat(geometry.sizeBytes()).isEqualTo(SIZE_BYTES);
        assertThat(geometry.blockSize()).isEqualTo(BLOCK);
        assertThat(geometry.maxTransferBytes()).isGreaterThanOrEqualTo(BLOCK);
        assertThat(geometry.readOnly()).isFalse();
    }

    @Test
    void transfersEveryKindOfMemory() throws IOException {
        try (Arena arena = Arena.ofConfined();
                IoBuffer buffer = device.allocate(4 * BLOCK)) {
            List<MemorySegment> kinds = List.of(
                    MemorySegment.ofArray(new long[BLOCK / 4]),
                    arena.allocate(2 * BLOCK + 1).asSlice(1),
                    buffer.segment().asSlice(100, 2 * BLOCK));
            int seed = 0;
            for (MemorySegment memory : kinds) {
                byte[] data = Fixtures.random(2 * BLOCK, seed++);
                memory.copyFrom(MemorySegment.ofArray(data));
                device.write(SIZE_BYTES - 2 * BLOCK, memory.asReadOnly());
                device.writeDurably(0, memory);
                device.read(SIZE_BYTES - 2 * BLOCK, memory.fill((byte) 0));
                assertThat(memory.toArray(ValueLayout.JAVA_BYTE)).isEqualTo(data);
                assertThat(Fixtures.read(device, 0, 2 * BLOCK)).isEqualTo(data);
            }
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void usesAByteBufferFromPositionToLimit(boolean direct) throws IOException {
        ByteBuffer buffer = direct ? ByteBuffer.allocateDirect(3 * BLOCK) : ByteBuffer.allocate(3 * BLOCK);
        byte[] data = Fixtures.random(3 * BLOCK, 1);
        buffer.put(data).position(7).limit(7 + BLOCK);
        device.write(BLOCK, buffer);
        assertThat(buffer.position()).isEqualTo(7 + BLOCK);

        device.read(BLOCK, buffer.clear().position(BLOCK + 9).limit(2 * BLOCK + 9));
        assertThat(buffer.hasRemaining()).isFalse();
        System.arraycopy(data.clone(), 7, data, BLOCK + 9, BLOCK);
        assertThat(buffer.clear()).isEqualTo(ByteBuffer.wrap(data));
    }

    @Test
    void splitsA32MiBWrite() throws IOException {
        byte[] data = Fixtures.random(32 << 20, 2);
        device.write(BLOCK, data);
        device.flush();
        assertThat(Arrays.mismatch(Fixtures.read(device, BLOCK, data.length), data))
                .isEqualTo(-1);
        assertThat(Fixtures.read(device, 0, BLOCK)).containsOnly(0);
        assertThat(Fixtures.read(device, BLOCK + data.length, BLOCK)).containsOnly(0);
    }

    @Test
    void splitsABufferOnEveryFront() throws Exception {
        int length = 2 * device.geometry().maxTransferBytes() + BLOCK;
        byte[] data = Fixtures.random(length, 3);
        try (IoBuffer buffer = Fixtures.buffer(device, data);
                IoQueue queue = device.openQueue(1)) {
            device.writeAsync(0, buffer).get();
            buffer.segment().fill((byte) 0);
            assertThat(queue.tryRead(0, buffer, 0, length, 1)).isTrue();
            assertThat(Fixtures.drain(queue)).isEqualTo(Map.of(1L, IoStatus.OK));
            device.write(4 << 20, buffer.segment());
            assertThat(Arrays.mismatch(Fixtures.read(device, 4 << 20, length), data))
                    .isEqualTo(-1);
        }
    }

    @Test
    void zeroesAndDiscardsExactlyTheirRange() throws IOException {
        int length = (3 << 20) + BLOCK;
        device.write(0, filled(length + 2 * BLOCK, 7));
        device.discard(BLOCK, length);
        device.writeZeroes(BLOCK, length);
        byte[] expected = filled(length + 2 * BLOCK, 7);
        Arrays.fill(expected, BLOCK, BLOCK + length, (byte) 0);
        assertThat(Arrays.mismatch(Fixtures.read(device, 0, expected.length), expected))
                .isEqualTo(-1);
    }

    @Test
    void offersEveryOperationAsAFuture() throws Exception {
        try (IoBuffer buffer = Fixtures.buffer(device, filled(4 * BLOCK, 9))) {
            CompletableFuture.allOf(
                            device.writeAsync(0, buffer),
                            device.writeDurablyAsync(4 * BLOCK, buffer),
                            device.writeAsync(8 * BLOCK, buffer, BLOCK, BLOCK),
                            device.writeDurablyAsync(9 * BLOCK, buffer, 0, BLOCK))
                    .get();
            CompletableFuture.allOf(
                            device.discardAsync(0, BLOCK),
                            device.writeZeroesAsync(7 * BLOCK, BLOCK),
                            device.flushAsync())
                    .get();
            device.readAsync(7 * BLOCK, buffer).get();
            assertThat(firstOfEachBlock(buffer)).containsExactly(0, 9, 9, 0);
            device.readAsync(6 * BLOCK, buffer, 3 * BLOCK, BLOCK).get();
            assertThat(firstOfEachBlock(buffer)).containsExactly(0, 9, 9, 9);
        }
    }

    @Test
    void offersEveryOperationOnAQueue() throws IOException {
        try (IoBuffer buffer = Fixtures.buffer(device, filled(4 * BLOCK, 9));
                IoQueue queue = device.openQueue(3)) {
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
            assertThat(firstOfEachBlock(buffer)).containsExactly(9, 0, 9, 0);
            assertThat(queue.await((_, _) -> {}, Options.FOREVER))
                    .as("nothing pending")
                    .isZero();
        }
    }

    @Test
    void takesEmptyRanges() throws Exception {
        device.write(0, filled(BLOCK, 1));
        device.write(SIZE_BYTES, new byte[0]);
        device.writeZeroes(0, 0);
        device.discardAsync(0, 0).get();
        assertThat(Fixtures.read(device, 0, BLOCK)).containsOnly(1);
    }

    @Test
    void keepsADeepQueueFullFromItsHandler() throws IOException {
        int depth = 300;
        int total = 3000;
        try (IoBuffer buffer = Fixtures.buffer(device, filled(BLOCK, 3));
                IoQueue queue = device.openQueue(depth)) {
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
                queue.await(handler, Fixtures.PATIENCE);
            }
            assertThat(reports).containsOnly(1);
            assertThat(Arrays.mismatch(Fixtures.read(device, 0, total * BLOCK), filled(total * BLOCK, 3)))
                    .isEqualTo(-1);
        }
    }

    @Test
    void losesNoReportWhenAHandlerThrows() throws IOException {
        try (IoQueue queue = device.openQueue(4)) {
            LongStream.range(0, 4).forEach(queue::tryFlush);
            CompletionHandler broken = (_, _) -> {
                throw new ArithmeticException();
            };
            assertThatThrownBy(() -> queue.await(broken, Fixtures.PATIENCE)).isInstanceOf(ArithmeticException.class);
            assertThat(Fixtures.drain(queue)).hasSize(3);
        }
    }

    @Test
    void servesAThousandVirtualThreads() throws Exception {
        List<Future<Boolean>> results = new ArrayList<>();
        try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int i = 0; i < 1000; i++) {
                long offset = i * 8L * BLOCK;
                int length = (1 + i % 8) * BLOCK;
                results.add(threads.submit(() -> {
                    boolean intact = true;
                    for (int round = 0; round < 3; round++) {
                        byte[] data = Fixtures.random(length, offset + round);
                        device.write(offset, data);
                        intact &= Arrays.equals(Fixtures.read(device, offset, length), data);
                    }
                    return intact;
                }));
            }
        }
        assertThat(results).allMatch(Future::resultNow);
    }

    @Test
    void letsDependentStagesBlockAndClose() throws Exception {
        CompletableFuture<Void> chain = device.flushAsync().thenRun(() -> {
            try {
                device.flushAsync().join();
                device.write(0, new byte[BLOCK]);
                device.close();
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        });
        chain.get();
        assertThatThrownBy(device::flush).isInstanceOf(ClosedChannelException.class);
    }

    @Test
    void refusesToCancel() throws Exception {
        CompletableFuture<Void> flush = device.flushAsync();
        assertThat(flush.cancel(true)).isFalse();
        assertThat(flush.get()).isNull();
    }

    @Test
    void finishesAnInterruptedCallAndKeepsTheInterrupt() throws IOException {
        Thread.currentThread().interrupt();
        try {
            device.write(0, filled(BLOCK, 4));
        } finally {
            assertThat(Thread.interrupted()).isTrue();
        }
        assertThat(Fixtures.read(device, 0, BLOCK)).containsOnly(4);
    }

    @Test
    void refusesBadRangesAndChangesNothing() throws IOException {
        try (IoBuffer buffer = Fixtures.buffer(device, filled(2 * BLOCK, 1));
                IoQueue queue = device.openQueue(1)) {
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> device.write(512, filled(BLOCK, 1)))
                    .withMessageContaining("block size, 4096");
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> device.write(0, filled(100, 1)))
                    .withMessageContaining("block size, 4096");
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> queue.tryWrite(0, buffer, 0, 512, 0))
                    .withMessageContaining("block size, 4096");
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> device.writeAsync(SIZE_BYTES - BLOCK, buffer))
                    .withMessageContaining(SIZE_BYTES + " bytes");
            assertThatIllegalArgumentException().isThrownBy(() -> device.discard(-BLOCK, BLOCK));
            assertThatIllegalArgumentException().isThrownBy(() -> device.writeZeroes(BLOCK, Long.MAX_VALUE & -BLOCK));
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> device.read(0, buffer.segment().asReadOnly()));
            assertThatIllegalArgumentException().isThrownBy(() -> device.allocate(0));
            assertThatIllegalArgumentException().isThrownBy(() -> device.openQueue(0));
            assertThatThrownBy(() -> device.writeAsync(0, buffer, BLOCK, 2 * BLOCK))
                    .isInstanceOf(IndexOutOfBoundsException.class);
            assertThatThrownBy(() -> queue.tryRead(0, buffer, -1, BLOCK, 0))
                    .isInstanceOf(IndexOutOfBoundsException.class);
            assertThat(queue.pending()).isZero();
        }
        assertThat(Fixtures.read(device, 0, 2 * BLOCK)).containsOnly(0);
        assertThat(Fixtures.read(device, SIZE_BYTES - BLOCK, BLOCK)).containsOnly(0);
    }

    @Test
    void refusesAForeignBufferButCopiesItsSegment() throws IOException {
        try (BlockDevice other = BlockDevice.inMemory(BLOCK, BLOCK);
                IoBuffer foreign = Fixtures.buffer(other, filled(BLOCK, 6));
                IoQueue queue = device.openQueue(1)) {
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> device.readAsync(0, foreign))
                    .withMessageContaining("another device");
            assertThatIllegalArgumentException().isThrownBy(() -> queue.tryWrite(0, foreign, 0, BLOCK, 0));
            device.write(0, foreign.segment());
        }
        assertThat(Fixtures.read(device, 0, BLOCK)).containsOnly(6);
    }

    @Test
    void refusesAClosedBufferAndItsSegment() throws IOException {
        IoBuffer buffer = Fixtures.buffer(device, filled(BLOCK, 6));
        MemorySegment kept = buffer.segment();
        ByteBuffer view = kept.asByteBuffer();
        buffer.close();
        buffer.close();
        try (IoBuffer next = device.allocate(BLOCK);
                IoQueue queue = device.openQueue(1)) {
            assertThat(Fixtures.content(next)).containsOnly(0);
            assertThatIllegalStateException().isThrownBy(() -> kept.get(ValueLayout.JAVA_BYTE, 0));
            assertThatIllegalStateException().isThrownBy(() -> view.get(0));
            assertThatIllegalStateException().isThrownBy(() -> device.write(0, kept));
            assertThatIllegalStateException().isThrownBy(() -> device.read(0, kept));
            assertThatIllegalStateException().isThrownBy(() -> device.readAsync(0, buffer));
            assertThatIllegalStateException().isThrownBy(() -> queue.tryRead(0, buffer, 0, BLOCK, 0));
        }
    }

    @Test
    void refusesABusyRangeOnEveryFront() throws Exception {
        try (IoBuffer buffer = device.allocate(4 * BLOCK);
                IoQueue queue = device.openQueue(4);
                IoQueue second = device.openQueue(1)) {
            queue.tryRead(0, buffer, 0, 2 * BLOCK, 1);
            queue.tryWrite(4 * BLOCK, buffer, 2 * BLOCK, BLOCK, 2);
            assertThatIllegalStateException()
                    .isThrownBy(() -> queue.tryRead(0, buffer, BLOCK, BLOCK, 3))
                    .withMessageContaining("busy");
            assertThatIllegalStateException().isThrownBy(() -> second.tryWrite(0, buffer, BLOCK, BLOCK, 3));
            assertThatIllegalStateException().isThrownBy(() -> device.readAsync(0, buffer, 2 * BLOCK, BLOCK));
            assertThatIllegalStateException().isThrownBy(() -> device.write(0, buffer.segment()));
            assertThatIllegalStateException().isThrownBy(buffer::close);
            device.writeAsync(8 * BLOCK, buffer, 2 * BLOCK, BLOCK).get();
            device.readAsync(0, buffer, 3 * BLOCK, BLOCK).get();

            assertThat(Fixtures.drain(queue)).containsOnlyKeys(1L, 2L);
            device.readAsync(0, buffer).get();
        }
    }

    @Test
    void finishesAQueuesOperationsWhenItCloses() throws IOException {
        try (IoBuffer buffer = Fixtures.buffer(device, filled(BLOCK, 8))) {
            IoQueue queue = device.openQueue(2);
            queue.tryWrite(0, buffer, 0, BLOCK, 1);
            queue.close();
            queue.close();
            assertThatIllegalStateException().isThrownBy(() -> queue.tryFlush(2));
            assertThatIllegalStateException().isThrownBy(() -> queue.poll((_, _) -> {}));
        }
        assertThat(Fixtures.read(device, 0, BLOCK)).containsOnly(8);
    }

    @Test
    void opensQueuesAgainAndAgain() throws IOException {
        for (long i = 0; i < 70; i++) {
            try (IoQueue queue = device.openQueue(1)) {
                queue.tryFlush(i);
                assertThat(Fixtures.drain(queue)).isEqualTo(Map.of(i, IoStatus.OK));
            }
        }
    }

    @Test
    void waitsForIoWhenItClosesAndThenRefusesEverything() throws IOException {
        IoBuffer buffer = device.allocate(BLOCK);
        IoQueue queue = device.openQueue(1);
        queue.tryWrite(0, buffer, 0, BLOCK, 0);
        var writes = LongStream.range(0, 500)
                .mapToObj(i -> device.writeAsync(i * BLOCK, buffer))
                .toList();
        device.close();

        assertThat(writes).allMatch(write -> write.state() == Future.State.SUCCESS);
        assertThatThrownBy(() -> device.read(0, new byte[BLOCK])).isInstanceOf(ClosedChannelException.class);
        assertThatThrownBy(() -> device.allocate(BLOCK)).isInstanceOf(ClosedChannelException.class);
        assertThatThrownBy(() -> device.openQueue(1)).isInstanceOf(ClosedChannelException.class);
        failureOf(device.flushAsync(), ClosedChannelException.class);
        assertThatIllegalStateException().isThrownBy(() -> queue.tryFlush(0));
        assertThatIllegalStateException().isThrownBy(() -> buffer.segment().fill((byte) 0));
        buffer.close();
        queue.close();
    }

    @Test
    void closesUnderBusyThreadsWithExceptionsOnly() throws Exception {
        IoBuffer buffer = device.allocate(BLOCK);
        IoQueue queue = device.openQueue(8);
        CountDownLatch busy = new CountDownLatch(2);
        try (ExecutorService threads = Executors.newFixedThreadPool(2)) {
            Future<?> blocking = threads.submit(() -> {
                for (byte[] data = new byte[64 * BLOCK]; ; busy.countDown()) {
                    device.write(0, data);
                }
            });
            Future<?> polled = threads.submit(() -> {
                for (; ; busy.countDown()) {
                    queue.tryWrite(0, buffer, 0, BLOCK, 0);
                    queue.await((_, _) -> {}, Fixtures.PATIENCE);
                }
            });
            busy.await();
            device.close();
            failureOf(blocking, ClosedChannelException.class);
            failureOf(polled, IllegalStateException.class);
        }
    }

    @Test
    void isAChannel() throws IOException {
        byte[] data = Fixtures.random(4 * BLOCK, 5);
        SeekableByteChannel channel = device.asChannel().position(SIZE_BYTES - data.length);
        assertThat(channel.write(ByteBuffer.wrap(data))).isEqualTo(data.length);
        assertThat(channel.position()).isEqualTo(channel.size());
        assertThat(channel.read(ByteBuffer.allocate(1))).isEqualTo(-1);
        assertThatThrownBy(() -> channel.write(ByteBuffer.allocate(BLOCK)))
                .isInstanceOf(IOException.class)
                .hasMessageContaining("no space");

        ByteBuffer part = ByteBuffer.allocate(3 * BLOCK);
        assertThat(channel.position(SIZE_BYTES - data.length + 10).read(part)).isEqualTo(3 * BLOCK);
        assertThat(part.array()).isEqualTo(Arrays.copyOfRange(data, 10, 10 + 3 * BLOCK));
        assertThat(channel.read(part.clear())).isEqualTo(BLOCK - 10);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> channel.position(10).write(ByteBuffer.allocate(BLOCK)));
        assertThatThrownBy(() -> channel.truncate(0)).isInstanceOf(IOException.class);

        channel.close();
        assertThatThrownBy(channel::size).isInstanceOf(ClosedChannelException.class);
        device.flush();
    }

    private static int[] firstOfEachBlock(IoBuffer buffer) {
        byte[] content = Fixtures.content(buffer);
        return IntStream.range(0, content.length / BLOCK)
                .map(i -> content[i * BLOCK])
                .toArray();
    }
}
