package io.nvmf4j.cli;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.backends.Backends;
import io.nvmf4j.cli.io.Console;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.Discovery;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** In a JVM that claims to run on another processor, and that fails any native call. */
class UnknownArchitectureTest {
    private static final String REFUSAL = "nvmf4j does not know the system calls of 'ppc64le' processors:"
            + " run it on x86-64 or aarch64, with a 64-bit JDK";

    @Test
    void everyWayInIsRefusedBeforeANativeCall(@TempDir Path directory) throws Exception {
        Process process = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin/java").toString(),
                        "-Dos.arch=ppc64le",
                        "--illegal-native-access=deny",
                        "-XX:TieredStopAtLevel=1",
                        "-cp",
                        System.getProperty("java.class.path"),
                        Program.class.getName(),
                        directory.resolve("disk").toString())
                .redirectErrorStream(true)
                .start();
        assertThat(process.inputReader().lines())
                .containsExactly(
                        REFUSAL, REFUSAL, REFUSAL, REFUSAL, REFUSAL, REFUSAL, "nvmf4j: " + REFUSAL, "1", "512");
        assertThat(process.waitFor()).isZero();
        assertThat(directory).isEmptyDirectory();
    }

    static final class Program {
        static void main(String[] args) throws Exception {
            URI uri = URI.create("nvme+tcp://127.0.0.1:1");
            List<Callable<?>> calls = List.of(
                    () -> Backends.memory(4096),
                    () -> Backends.file(Path.of(args[0])).createWithSize(4096).open(),
                    () -> Backends.rbd("pool/image").open(),
                    () -> Target.builder().traceFile(Path.of(args[0])).start(),
                    () -> BlockDevice.open(uri),
                    () -> Discovery.list(uri));
            for (Callable<?> call : calls) {
                try {
                    call.call();
                } catch (UnsupportedOperationException e) {
                    System.out.println(e.getMessage());
                }
            }
            System.out.println(Main.run(Console.ofProcess(), "serve", "--size=1M", args[0]));
            useTheDeviceForTests();
        }

        private static void useTheDeviceForTests() throws IOException {
            try (BlockDevice device = BlockDevice.inMemory(4096, 512)) {
                device.flushAsync().join();
                System.out.println(device.geometry().blockSize());
            }
        }

        private Program() {}
    }
}
