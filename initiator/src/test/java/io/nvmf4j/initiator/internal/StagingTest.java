package io.nvmf4j.initiator.internal;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.memory.Region;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;

class StagingTest {
    @Test
    void servesCrowdedCallersPiecesOfTheirOwn() throws Exception {
        Region region = Region.allocate(Staging.UNIT_BYTES);
        Staging staging = new Staging(region);
        List<Future<Boolean>> results = new ArrayList<>();
        try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int i = 0; i < 200; i++) {
                byte mark = (byte) i;
                int lengthBytes = 1 + i * (Staging.MAX_PIECE_BYTES - 1) / 199;
                results.add(threads.submit(() -> {
                    long at = staging.take(lengthBytes);
                    MemorySegment piece =
                            region.segment().asSlice(at, lengthBytes).fill(mark);
                    Thread.yield();
                    boolean own = piece.mismatch(
                                    MemorySegment.ofArray(new byte[lengthBytes]).fill(mark))
                            == -1;
                    staging.give(at, lengthBytes);
                    return own;
                }));
            }
        }
        assertThat(results).allMatch(Future::resultNow);

        assertThat(staging.tryTake(Staging.MAX_PIECE_BYTES) + staging.tryTake(Staging.MAX_PIECE_BYTES))
                .isEqualTo(Staging.MAX_PIECE_BYTES);
        Thread.currentThread().interrupt();
        assertThat(staging.take(1)).isEqualTo(Staging.NONE);
        assertThat(Thread.interrupted()).isTrue();
        region.free();
    }
}
