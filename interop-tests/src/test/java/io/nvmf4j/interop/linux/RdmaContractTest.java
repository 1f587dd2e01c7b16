package io.nvmf4j.interop.linux;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.interop.lab.Checkout;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * The suite that {@code BlockDevice} passes over TCP, here through the native verbs layer. It runs on the shared-memory
 * stand-in, which checks keys and bounds and moves all data, since its thousands of threads are too much for the guest.
 */
class RdmaContractTest {
    @TempDir
    Path directory;

    @Test
    void theContractHolds() throws IOException, InterruptedException {
        run(new ProcessBuilder(
                Checkout.root().resolve("benchmarks/shm-verbs/build").toString(), directory.toString()));
        ProcessBuilder suite = new ProcessBuilder(Programs.command(ContractRunner.class));
        suite.environment().put("LD_LIBRARY_PATH", directory.toString());
        assertThat(run(suite)).containsPattern("(?m)^([1-9]\\d*) of \\1 passed$");
    }

    private String run(ProcessBuilder builder) throws IOException, InterruptedException {
        Path output = directory.resolve("output");
        Process process = builder.redirectErrorStream(true)
                .redirectOutput(output.toFile())
                .start();
        try {
            int status = process.waitFor();
            assertThat(status).as(Files.readString(output)).isZero();
        } finally {
            process.destroyForcibly();
        }
        return Files.readString(output);
    }
}
