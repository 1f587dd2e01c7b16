package io.nvmf4j.cli.perf;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.cli.perf.Workload.Access;
import io.nvmf4j.cli.perf.Workload.Api;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class PerfTaskTest {
    private static final int BYTES = 512;

    private final PerfErrors errors = new PerfErrors();
    private final long[] buffer = new long[BYTES / 8];
    private final Map<Long, long[]> disk = new HashMap<>();

    private static Workload workload(Access access, int depth) {
        return new Workload(access, Api.POLLED, BYTES, depth, 1, 1, 1, Duration.ZERO, Duration.ZERO, false);
    }

    private static LongStream units(Access access, long unitCount, int count) {
        PerfTask task = new PlainTask(workload(access, 1), 0, unitCount, new AtomicLong(), 1);
        return LongStream.range(0, count).map(_ -> task.advance() ? task.offsetBytes / BYTES : -1);
    }

    private VerifyingTask verifier(int index, int tasks, long unitCount) {
        return new VerifyingTask(
                workload(Access.RANDRW, tasks),
                MemorySegment.ofArray(buffer),
                0,
                index,
                unitCount,
                Long.MAX_VALUE,
                new DataPattern(7),
                PerfTask.mix(index + 1),
                errors);
    }

    /** A read of a block that was never written throws. */
    private void step(PerfTask task, boolean overwrites) {
        assertThat(task.advance()).isTrue();
        if (!task.write) {
            System.arraycopy(disk.get(task.offsetBytes), 0, buffer, 0, buffer.length);
        } else if (overwrites || !disk.containsKey(task.offsetBytes)) {
            disk.put(task.offsetBytes, buffer.clone());
        }
        task.succeeded();
    }

    @Test
    void offsetsCoverTheDevice() {
        assertThat(units(Access.READ, 3, 7)).containsExactly(0L, 1L, 2L, 0L, 1L, 2L, 0L);
        assertThat(units(Access.RANDREAD, 100, 5000).distinct().sorted())
                .isEqualTo(LongStream.range(0, 100).boxed().toList());
        assertThat(units(Access.RANDREAD, 1L << 40, 500).map(unit -> unit >> 38).distinct())
                .containsOnly(0L, 1L, 2L, 3L);
    }

    @ParameterizedTest
    @ValueSource(longs = {3, 4, 30, 101, 1L << 45})
    void verifiersShareNoUnitAndReadOnlyWhatTheyWrote(long unitCount) {
        List<Long> all = new ArrayList<>();
        for (int index = 0; index < 3; index++) {
            VerifyingTask task = verifier(index, 3, unitCount);
            Set<Long> own = new HashSet<>();
            for (int i = 0; i < 500; i++) {
                step(task, true);
                own.add(task.offsetBytes / BYTES);
            }
            assertThat(task.verifiedCount()).isBetween(200L, 300L);
            all.addAll(own);
        }
        assertThat(errors.count()).isZero();
        assertThat(all).doesNotHaveDuplicates().allMatch(unit -> unit >= 0 && unit < unitCount);
        assertThat(all).hasSizeGreaterThanOrEqualTo((int) Math.min(unitCount, 600));
    }

    @Test
    void staleDataIsAMismatch() {
        PerfTask task = verifier(0, 1, 4);
        for (int i = 0; i < 100; i++) {
            step(task, false);
        }
        assertThat(errors.mismatches()).isPositive();
    }

    @Test
    void aReadThatMovesNothingIsAMismatch() {
        VerifyingTask task = verifier(0, 1, 1);
        step(task, true);
        task.begin(VerifyingTask.Stage.READ_BACK);
        assertThat(task.advance()).isTrue();
        task.succeeded();
        assertThat(errors.mismatches()).isOne();
        assertThat(task.advance()).isFalse();
    }
}
