package io.nvmf4j.interop.host;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.interop.lab.Checkout;
import io.nvmf4j.interop.lab.Programs;
import java.io.IOException;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Runs the {@code BlockDevice} contract over RDMA, through the native verbs bindings. Its thousands of threads are too
 * slow in the guest, so it uses the shared-memory verbs library of the benchmarks. That library checks keys and bounds,
 * and moves all data.
 */
class RdmaContractTest {
    @TempDir
    Path directory;

    @Test
    void theContractHolds() throws IOException, InterruptedException {
        Programs.output(new ProcessBuilder(
                Checkout.root().resolve("benchmarks/shm-verbs/build").toString(), directory.toString()));
        ProcessBuilder suite = new ProcessBuilder(Programs.command(ContractRunner.class));
        suite.environment().put("LD_LIBRARY_PATH", directory.toString());
        assertThat(Programs.output(suite)).containsPattern("(?m)^([1-9]\\d*) of \\1 passed$");
    }
}
