package io.nvmf4j.interop.stress;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.nvmf4j.interop.lab.Checkout;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class StressTest {
    /** One JVM for each race, with the usual compilers. */
    private static final String SHORT_RUN =
            "-v -f 1 -fsm 1 -iters 1 -time 500 -sc false -af NONE -pth false -jvmArgs -XX:+UseSerialGC";

    @Test
    void noRaceHasAForbiddenOutcome(@TempDir Path directory) throws IOException, InterruptedException {
        assumeTrue(Runtime.getRuntime().availableProcessors() > 1, "a race needs two processors");
        Path log = directory.resolve("log");
        Process process = Stress.prepare(Checkout.root(), directory, List.of(SHORT_RUN.split(" ")))
                .redirectErrorStream(true)
                .redirectOutput(log.toFile())
                .start();
        try {
            int status = process.waitFor();

            String output = Files.readString(log);
            assertThat(status).as(output).isZero();
            assertThat(output).contains("4 planned; 4 passed, 0 failed, 0 soft errs, 0 hard errs");
        } finally {
            process.destroyForcibly();
        }
    }
}
