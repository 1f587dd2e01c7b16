package io.nvmf4j.interop.fuzz;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.StringJoiner;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.CleanupMode;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class FuzzTest {
    private static final int EXECUTIONS = 400;

    @ParameterizedTest
    @EnumSource
    void theSeedsAreValidConversations(Fuzzer fuzzer) {
        List<byte[]> seeds = fuzzer == Fuzzer.HOST ? fuzzer.seeds() : TargetSeeds.valid(fuzzer == Fuzzer.RDMA_TARGET);

        assertThat(seeds).hasSizeGreaterThan(10);
        for (int i = 0; i < seeds.size(); i++) {
            assertThat(fuzzer.run(seeds.get(i), null)).as("seed %d", i).isEmpty();
        }
    }

    /**
     * All fuzzers share one JVM, because instrumenting the product takes longer than the pass. Tracing comparisons would
     * add to that, and gains nothing in so few runs.
     */
    @Test
    void aShortSeededPassFindsNothing(@TempDir(cleanup = CleanupMode.ON_SUCCESS) Path directory)
            throws IOException, InterruptedException {
        StringJoiner output = new StringJoiner("\n");

        Fuzz.Result result = Fuzz.run(
                List.of(Fuzzer.values()),
                directory,
                List.of("-XX:TieredStopAtLevel=1"),
                List.of("--trace=cov", "-seed=1", "-runs=" + EXECUTIONS),
                output::add);

        assertThat(result.status()).as(output::toString).isZero();
        assertThat(result.executions()).isEqualTo(EXECUTIONS);
        assertThat(result.edges()).as("edges of the product that were reached").isGreaterThan(5000);
    }
}
