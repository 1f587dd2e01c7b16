package io.nvmf4j.examples;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Backends;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.lang.ProcessBuilder.Redirect;
import java.lang.foreign.MemorySegment;
import java.net.URI;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Random;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Runs each example against a target on loopback TCP. */
class ExamplesTest {
    private static final int BLOCK_SIZE = 4096;
    private static final int BLOCK_COUNT = 1024;

    private final Backend storage = Backends.memory((long) BLOCK_COUNT * BLOCK_SIZE);
    private Target target;

    @BeforeEach
    void startTarget() throws IOException {
        target = Target.builder()
                .listen(URI.create("nvme+tcp://127.0.0.1:0"))
                .subsystem(Subsystem.builder("nqn.2026-12.org.example:vol")
                        .namespace(storage)
                        .build())
                .start();
    }

    @AfterEach
    void stopTarget() throws IOException {
        target.close();
    }

    @Test
    void firstReadShowsTheSizeAndTheFirstBytes() throws Exception {
        store(0, new byte[] {1, 2, 3, 4, 5, 6, 7, -1});
        assertThat(outputOf(FirstRead::main)).isEqualTo("4194304 bytes, starting with 01020304050607ff");
    }

    @Test
    void writeAndReadLeavesItsBlockInTheStorage() throws Exception {
        assertThat(outputOf(WriteAndRead::main)).isEqualTo("Hello, NVMe");
        byte[] block = new byte[BLOCK_SIZE];
        storage.read(0, MemorySegment.ofArray(block));
        assertThat(block).isEqualTo(Arrays.copyOf("Hello, NVMe".getBytes(UTF_8), BLOCK_SIZE));
    }

    @Test
    void virtualThreadsCountTheBlocksInUse() throws Exception {
        for (int block : new int[] {0, 17, 999, 1000}) {
            store(block, new byte[] {0, 0, 1});
        }
        assertThat(outputOf(VirtualThreads::main)).isEqualTo("3 of 1000 blocks hold data");
    }

    @Test
    void thePolledLoopReadsEveryBlockOnce() throws Exception {
        Random random = new Random(1);
        long sum = 0;
        for (int block = 0; block < BLOCK_COUNT; block++) {
            int first = random.nextInt(1, 256);
            store(block, new byte[] {(byte) first});
            sum += first;
        }
        assertThat(outputOf(PolledLoop::main)).isEqualTo("the first bytes add up to " + sum);
    }

    @Test
    void theEmbeddedTargetServesItsBackendUntilItsInputEnds() throws Exception {
        Process process = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "--enable-native-access=ALL-UNNAMED",
                        "--class-path",
                        System.getProperty("java.class.path"),
                        EmbeddedTarget.class.getName())
                .redirectError(Redirect.INHERIT)
                .start();
        try {
            try (BlockDevice disk =
                    BlockDevice.open(URI.create(process.inputReader().readLine()))) {
                byte[] written = new byte[2 * BLOCK_SIZE];
                new Random(1).nextBytes(written);
                long offsetBytes = disk.geometry().sizeBytes() - 3 * BLOCK_SIZE;
                disk.write(offsetBytes, written);

                byte[] read = new byte[3 * BLOCK_SIZE];
                disk.read(offsetBytes, read);
                assertThat(read).isEqualTo(Arrays.copyOf(written, read.length));
            }
            process.getOutputStream().close();
            assertThat(process.waitFor()).isZero();
        } finally {
            process.destroyForcibly();
        }
    }

    private void store(long block, byte[] start) throws IOException {
        storage.write(block * BLOCK_SIZE, MemorySegment.ofArray(Arrays.copyOf(start, BLOCK_SIZE)));
    }

    private String outputOf(Example example) throws Exception {
        PrintStream original = System.out;
        ByteArrayOutputStream output = new ByteArrayOutputStream();
        System.setOut(new PrintStream(output, true, UTF_8));
        try {
            example.run(new String[] {target.devices().getFirst().toString()});
        } finally {
            System.setOut(original);
        }
        return output.toString(UTF_8).strip();
    }

    private interface Example {
        void run(String[] args) throws Exception;
    }
}
