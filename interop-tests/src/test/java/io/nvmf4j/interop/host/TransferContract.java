package io.nvmf4j.interop.host;

import static io.nvmf4j.interop.host.BlockDeviceContract.SIZE_BYTES;
import static io.nvmf4j.interop.host.Fixtures.BLOCK;
import static io.nvmf4j.interop.host.Fixtures.filled;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.Geometry;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.IoQueue;
import io.nvmf4j.initiator.IoStatus;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.SeekableByteChannel;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Blocking calls, futures and the channel move the right bytes. */
interface TransferContract {
    BlockDevice device();

    @Test
    default void statesItsGeometry() {
        Geometry geometry = device().geometry();
        assertThat(geometry.sizeBytes()).isEqualTo(SIZE_BYTES);
        assertThat(geometry.blockSize()).isEqualTo(BLOCK);
        assertThat(geometry.maxTransferBytes()).isGreaterThanOrEqualTo(BLOCK);
        assertThat(geometry.readOnly()).isFalse();
    }

    @Test
    default void transfersEveryKindOfMemory() throws IOException {
        try (Arena arena = Arena.ofConfined();
                IoBuffer buffer = device().allocate(4 * BLOCK)) {
            List<MemorySegment> kinds = List.of(
                    MemorySegment.ofArray(new long[BLOCK / 4]),
                    arena.allocate(2 * BLOCK + 1).asSlice(1),
                    buffer.segment().asSlice(100, 2 * BLOCK));
            int seed = 0;
            for (MemorySegment memory : kinds) {
                byte[] data = Fixtures.random(2 * BLOCK, seed++);
                memory.copyFrom(MemorySegment.ofArray(data));
                device().write(SIZE_BYTES - 2 * BLOCK, memory.asReadOnly());
                device().writeDurably(0, memory);
                device().read(SIZE_BYTES - 2 * BLOCK, memory.fill((byte) 0));
                assertThat(memory.toArray(ValueLayout.JAVA_BYTE)).isEqualTo(data);
                assertThat(Fixtures.read(device(), 0, 2 * BLOCK)).isEqualTo(data);
            }
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    default void usesAByteBufferFromPositionToLimit(boolean direct) throws IOException {
        ByteBuffer buffer = direct ? ByteBuffer.allocateDirect(3 * BLOCK) : ByteBuffer.allocate(3 * BLOCK);
        byte[] data = Fixtures.random(3 * BLOCK, 1);
        buffer.put(data).position(7).limit(7 + BLOCK);
        device().write(BLOCK, buffer);
        assertThat(buffer.position()).isEqualTo(7 + BLOCK);

        device().read(BLOCK, buffer.clear().position(BLOCK + 9).limit(2 * BLOCK + 9));
        assertThat(buffer.hasRemaining()).isFalse();
        System.arraycopy(data.clone(), 7, data, BLOCK + 9, BLOCK);
        assertThat(buffer.clear()).isEqualTo(ByteBuffer.wrap(data));
    }

    @Test
    default void splitsA32MiBWrite() throws IOException {
        byte[] data = Fixtures.random(32 << 20, 2);
        device().write(BLOCK, data);
        device().flush();
        assertThat(Arrays.mismatch(Fixtures.read(device(), BLOCK, data.length), data))
                .isEqualTo(-1);
        assertThat(Fixtures.read(device(), 0, BLOCK)).containsOnly(0);
        assertThat(Fixtures.read(device(), BLOCK + data.length, BLOCK)).containsOnly(0);
    }

    @Test
    default void splitsABufferOnEveryApi() throws Exception {
        int length = 2 * device().geometry().maxTransferBytes() + BLOCK;
        byte[] data = Fixtures.random(length, 3);
        try (IoBuffer buffer = Fixtures.buffer(device(), data);
                IoQueue queue = device().openQueue(1)) {
            device().writeAsync(0, buffer).get();
            buffer.segment().fill((byte) 0);
            assertThat(queue.tryRead(0, buffer, 0, length, 1)).isTrue();
            assertThat(Fixtures.drain(queue)).isEqualTo(Map.of(1L, IoStatus.OK));
            device().write(4 << 20, buffer.segment());
            assertThat(Arrays.mismatch(Fixtures.read(device(), 4 << 20, length), data))
                    .isEqualTo(-1);
        }
    }

    @Test
    default void zeroesAndDiscardsExactlyTheirRange() throws IOException {
        int length = (3 << 20) + BLOCK;
        device().write(0, filled(length + 2 * BLOCK, 7));
        device().discard(BLOCK, length);
        device().writeZeroes(BLOCK, length);
        byte[] expected = filled(length + 2 * BLOCK, 7);
        Arrays.fill(expected, BLOCK, BLOCK + length, (byte) 0);
        assertThat(Arrays.mismatch(Fixtures.read(device(), 0, expected.length), expected))
                .isEqualTo(-1);
    }

    @Test
    default void offersEveryOperationAsAFuture() throws Exception {
        try (IoBuffer buffer = Fixtures.buffer(device(), filled(4 * BLOCK, 9))) {
            CompletableFuture.allOf(
                            device().writeAsync(0, buffer),
                            device().writeDurablyAsync(4 * BLOCK, buffer),
                            device().writeAsync(8 * BLOCK, buffer, BLOCK, BLOCK),
                            device().writeDurablyAsync(9 * BLOCK, buffer, 0, BLOCK))
                    .get();
            CompletableFuture.allOf(
                            device().discardAsync(0, BLOCK),
                            device().writeZeroesAsync(7 * BLOCK, BLOCK),
                            device().flushAsync())
                    .get();
            device().readAsync(7 * BLOCK, buffer).get();
            assertThat(Fixtures.firstOfEachBlock(buffer)).containsExactly(0, 9, 9, 0);
            device().readAsync(6 * BLOCK, buffer, 3 * BLOCK, BLOCK).get();
            assertThat(Fixtures.firstOfEachBlock(buffer)).containsExactly(0, 9, 9, 9);
        }
    }

    @Test
    default void takesEmptyRanges() throws Exception {
        device().write(0, filled(BLOCK, 1));
        device().write(SIZE_BYTES, new byte[0]);
        device().writeZeroes(0, 0);
        device().discardAsync(0, 0).get();
        assertThat(Fixtures.read(device(), 0, BLOCK)).containsOnly(1);
    }

    @Test
    default void isAChannel() throws IOException {
        byte[] data = Fixtures.random(4 * BLOCK, 5);
        SeekableByteChannel channel = device().asChannel().position(SIZE_BYTES - data.length);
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
        device().flush();
    }
}
