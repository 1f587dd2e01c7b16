package io.nvmf4j.interop.linux;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.interop.lab.Fabric;
import io.nvmf4j.interop.lab.Lab;
import io.nvmf4j.interop.lab.LabTest;
import io.nvmf4j.interop.lab.Programs;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** After warm-up, neither the target's reactors nor the thread of a polled queue allocates a byte. */
abstract class AllocationTest {
    @LabTest(Fabric.SOFT_ROCE)
    static class OnSoftRoce {
        @Test
        void readsAndWritesAllocateNothing(Lab lab) {
            // The lab's JVM flags delay compilation, which here would only lengthen the warm-up.
            assertEndsClean(lab.output("NVMF4J_JAVA_OPTS+=' -XX:CompileThresholdScaling=1'; "
                    + Programs.script(AllocationProbe.class, lab.newEndpoint().uri(), "disk.img")));
        }
    }

    /** Needs no guest. The probe gets its own JVM, so that no other test influences the compiled code. */
    static class OnLoopback {
        @Test
        void readsAndWritesAllocateNothing(@TempDir Path directory) throws IOException, InterruptedException {
            Path output = directory.resolve("output");
            Path errors = directory.resolve("errors");
            Process probe = new ProcessBuilder(Programs.command(
                            AllocationProbe.class, "nvme+tcp://127.0.0.1:0", directory.resolve("disk.img")))
                    .redirectOutput(output.toFile())
                    .redirectError(errors.toFile())
                    .start();
            try {
                assertThat(probe.waitFor()).as(Files.readString(errors)).isZero();
            } finally {
                probe.destroyForcibly();
            }

            assertEndsClean(Files.readString(output));
        }
    }

    private static void assertEndsClean(String rounds) {
        String clean = AllocationProbe.ROUND_OPERATIONS + " operations: host 0 bytes, target 0 bytes";
        assertThat(rounds.lines().toList().reversed().stream().limit(AllocationProbe.CLEAN_ROUNDS))
                .isEqualTo(Collections.nCopies(AllocationProbe.CLEAN_ROUNDS, clean));
    }
}
