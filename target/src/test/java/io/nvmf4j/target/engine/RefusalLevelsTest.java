package io.nvmf4j.target.engine;

import static java.lang.System.Logger.Level.DEBUG;
import static java.lang.System.Logger.Level.WARNING;
import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class RefusalLevelsTest {
    private final RefusalLevels levels = new RefusalLevels();

    @Test
    void hostsThatRetryInTurnAreReportedOnceEach() {
        assertThat(Stream.of("a", "b", "a", "b").map(message -> levels.of(message, 0)))
                .containsExactly(WARNING, WARNING, DEBUG, DEBUG);
    }

    @Test
    void aFloodIsCutOffUntilTheNextMinute() {
        assertThat(IntStream.range(0, 1000).filter(i -> levels.of("host " + i, i) == WARNING))
                .hasSize(RefusalLevels.WARNINGS_PER_MINUTE);
        assertThat(levels.of("host 999", Duration.ofMinutes(1).toNanos())).isEqualTo(WARNING);
    }
}
