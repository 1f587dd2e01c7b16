package io.nvmf4j.initiator.internal.device;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.initiator.internal.model.DeviceGeometry;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;

class BounceBufferPoolTest {
    @Test
    void givesConcurrentCallersSeparatePieces() throws Exception {
        Region region = Region.allocate(BounceBufferPool.UNIT_BYTES);
        BounceBufferPool pool = new BounceBufferPool(region);
        List<Future<Boolean>> results = new ArrayList<>();
        try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int i = 0; i < 200; i++) {
                byte mark = (byte) i;
                int lengthBytes = 1 + i * (BounceBufferPool.MAX_PIECE_BYTES - 1) / 199;
                results.add(threads.submit(() -> {
                    long at = pool.acquire(lengthBytes);
                    MemorySegment piece =
                            region.segment().asSlice(at, lengthBytes).fill(mark);
                    Thread.yield();
                    boolean own = piece.mismatch(
                                    MemorySegment.ofArray(new byte[lengthBytes]).fill(mark))
                            == -1;
                    pool.release(at, lengthBytes);
                    return own;
                }));
            }
        }
        assertThat(results).allMatch(Future::resultNow);

        assertThat(pool.tryAcquire(BounceBufferPool.MAX_PIECE_BYTES)
                        + pool.tryAcquire(BounceBufferPool.MAX_PIECE_BYTES))
                .isEqualTo(BounceBufferPool.MAX_PIECE_BYTES);
        Thread.currentThread().interrupt();
        assertThat(pool.acquire(1)).isEqualTo(BounceBufferPool.NONE);
        assertThat(Thread.interrupted()).isTrue();
        region.free();
    }

    @Test
    void holdsBothHalvesOfACompareAndWriteInOnePiece() {
        assertThat(BounceBufferPool.MAX_PIECE_BYTES)
                .isGreaterThanOrEqualTo(2 * DeviceGeometry.MAX_COMPARE_AND_WRITE_BYTES);
    }
}
