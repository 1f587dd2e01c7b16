package io.nvmf4j.cli.copy;

import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Backends;
import io.nvmf4j.backends.memory.MemoryBackend;
import io.nvmf4j.backends.testkit.ArrayBackend;
import io.nvmf4j.cli.Cli;
import io.nvmf4j.cli.io.ExitStatus;
import io.nvmf4j.target.Target;
import java.io.ByteArrayInputStream;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class CopyTest {
    private static final int SIZE = 5 << 20;
    private static final byte[] OLD = Cli.random(SIZE);

    @TempDir
    Path directory;

    private final ArrayBackend disk = new ArrayBackend(OLD);
    private Target target;

    private URI serve(Backend... backends) throws IOException {
        target = Cli.target(backends);
        return target.devices().getFirst();
    }

    private Path file(byte[] content) throws IOException {
        return Files.write(directory.resolve("file"), content);
    }

    private static byte[] oldWith(int offset, byte[] data) {
        byte[] expected = OLD.clone();
        System.arraycopy(data, 0, expected, offset, data.length);
        return expected;
    }

    @AfterEach
    void stop() throws IOException {
        if (target != null) {
            target.close();
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, 4096, 131_072, 131_073, 3_000_001, SIZE - 8192})
    void aRoundTripChangesOnlyItsOwnBytes(int length) throws IOException {
        URI uri = serve(disk);
        byte[] data = Cli.random(length);
        Cli in = Cli.of("copy", file(data), uri, "--offset", "8k", "--json").succeeds();
        assertThat(in.number("/bytes")).isEqualTo(length);
        assertThat(in.err()).doesNotContain("\r");
        assertThat(disk.bytes()).isEqualTo(oldWith(8192, data));
        assertThat(disk.dirty()).isFalse();

        Path back = file(OLD);
        Cli.of("copy", uri, back, "--offset", "8k", "--length", length).succeeds();
        assertThat(Files.readAllBytes(back)).isEqualTo(data);
    }

    @ParameterizedTest
    @ValueSource(strings = {"127.0.0.1", "127.0.0.1:4420", "[::1]:4420", "localhost:4420", Cli.NQN})
    void partOfAnAddressIsNotTakenForANewFile(String to) throws IOException {
        Cli.of("copy", file(OLD), to).fails(ExitStatus.USAGE, "nvme+tcp://HOST/NQN", "./");
        assertThat(Path.of(to)).doesNotExist();
        Cli.of("copy", file(new byte[1]), directory.resolve(to)).succeeds();
    }

    @Test
    void standardStreamsCarryOnlyTheData() throws IOException {
        URI uri = serve(disk);
        Cli in = new Cli();
        in.in = new ByteArrayInputStream(Cli.random(300_001));
        in.run("copy", "-", "nvme:", "-t", "tcp", "-a", "127.0.0.1", "-s", uri.getPort())
                .succeeds();
        Cli out = Cli.of("copy", uri, "-").succeeds();
        assertThat(out.data()).isEqualTo(oldWith(0, Cli.random(300_001)));
        assertThat(out.err()).contains("copied " + SIZE + " bytes");
    }

    @Test
    void namedPipesAreEnds() throws Exception {
        URI uri = serve(disk);
        Path pipe = directory.resolve("pipe");
        assertThat(new ProcessBuilder("mkfifo", pipe.toString()).start().waitFor())
                .isZero();
        FutureTask<Cli> writer = new FutureTask<>(() -> Cli.of("copy", uri, pipe, "--length", "1000001"));
        Thread.ofPlatform().daemon().start(writer);
        Cli.of("copy", pipe, uri, "--offset", "2M").succeeds();
        writer.get().succeeds();
        assertThat(disk.bytes()).isEqualTo(oldWith(2 << 20, Arrays.copyOf(OLD, 1_000_001)));
    }

    @Test
    void copiesBetweenDevices() throws IOException {
        byte[] data = Cli.random(3 << 20);
        serve(new ArrayBackend(data), disk);
        Cli.of("copy", target.devices().get(1), target.devices().get(0)).fails(1, "nothing was written");
        Cli.of("copy", target.devices().get(0), target.devices().get(1)).succeeds();
        assertThat(disk.bytes()).isEqualTo(oldWith(0, data));
    }

    @Test
    void inputKnownToBeTooLongWritesNothing() throws IOException {
        URI uri = serve(disk);
        Path input = file(Cli.random(SIZE + 1));
        Cli.of("copy", input, uri).fails(1, "nothing was written");
        try (InputStream redirected = new FileInputStream(input.toFile())) {
            Cli cli = new Cli();
            cli.in = redirected;
            cli.run("copy", "-", uri).fails(1, "nothing was written");
        }
        assertThat(disk.blocksWritten().cardinality()).isZero();
        Cli.of("copy", input, uri, "--length", 5000).succeeds();
        assertThat(disk.bytes()).isEqualTo(oldWith(0, Arrays.copyOf(Cli.random(SIZE + 1), 5000)));
    }

    @Test
    void aPipeThatIsTooLongFailsAndSaysWhatWasWritten() throws IOException {
        Cli cli = new Cli();
        cli.in = new ByteArrayInputStream(Cli.random(SIZE + 1));
        cli.run("copy", "-", serve(disk)).fails(1, "first " + SIZE + " bytes");
        assertThat(disk.bytes()).isEqualTo(Arrays.copyOf(Cli.random(SIZE + 1), SIZE));
    }

    @Test
    void aBadSourceLeavesTheDestinationAlone() throws IOException {
        URI uri = serve(disk);
        Path precious = file(Cli.random(100));
        Cli.of("copy", uri.toString().replace(Cli.NQN, Cli.NQN + "2"), precious).fails(1, Cli.NQN + "2");
        Cli.of("copy", uri, precious, "--offset", 100).fails(2, "block size", "4096");
        Cli.of("copy", uri, precious, "--offset", "4M", "--length", "2M").fails(2, "past the end");
        Cli.of("copy", directory.resolve("missing"), precious).fails(1, "no such file");
        Cli.of("copy", directory, precious).fails(1, "directory");
        Cli.of("copy", precious, precious).fails(2, "same file");
        assertThat(precious).hasBinaryContent(Cli.random(100));
    }

    @Test
    void aFileThatIsServedIsNotEmptied() throws IOException {
        Path backing = file(OLD);
        Cli.of("copy", serve(Backends.file(backing).open()), backing).fails(1, "locked");
        assertThat(Files.readAllBytes(backing)).isEqualTo(OLD);
    }

    @ParameterizedTest
    @ValueSource(strings = {"itself", "hard link", "symbolic link", "standard input"})
    void aFileIsNotCopiedToTheDeviceThatServesIt(String way) throws IOException {
        Path backing = file(OLD);
        URI uri = serve(Backends.file(backing).open());
        Object from = switch (way) {
            case "hard link" -> Files.createLink(directory.resolve("link"), backing);
            case "symbolic link" -> Files.createSymbolicLink(directory.resolve("link"), backing);
            case "standard input" -> "-";
            default -> backing;
        };
        try (InputStream redirected = new FileInputStream(backing.toFile())) {
            Cli cli = new Cli();
            cli.in = redirected;
            cli.run("copy", from, uri, "--offset", "1M", "--length", "4M").fails(1, "the same storage");
        }
        assertThat(backing).hasBinaryContent(OLD);
    }

    @Test
    void aFileIsFoundBehindATargetThatTakesNoLock() throws IOException {
        Path backing = file(OLD);
        try (FileChannel channel = FileChannel.open(backing, READ, WRITE)) {
            URI uri = serve(new ArrayBackend(OLD) {
                @Override
                public synchronized void read(long offsetBytes, MemorySegment into) throws IOException {
                    ByteBuffer bytes = ByteBuffer.allocate((int) into.byteSize());
                    channel.read(bytes, offsetBytes);
                    into.copyFrom(MemorySegment.ofArray(bytes.array()));
                }

                @Override
                public synchronized void write(long offsetBytes, MemorySegment from) throws IOException {
                    channel.write(ByteBuffer.wrap(from.toArray(ValueLayout.JAVA_BYTE)), offsetBytes);
                }
            });
            Cli.of("copy", uri, backing, "--offset", "1M").fails(1, "the same storage");
            Cli.of("copy", backing, uri, "--offset", "1M", "--length", "4M").fails(1, "the same storage");
        }
        assertThat(backing).hasBinaryContent(OLD);
    }

    @Test
    void aDeviceIsNotCopiedToItselfUnderAnotherAddress() throws IOException {
        URI uri = serve(disk);
        Cli.of("copy", uri, "nvme+tcp://127.0.0.1:" + uri.getPort(), "--offset", "1M")
                .fails(1, "the same storage");
        assertThat(disk.bytes()).isEqualTo(OLD);
    }

    @Test
    void storageThatOnlyHoldsTheSameBytesIsCopied() throws IOException {
        Path backing = file(OLD);
        serve(Backends.file(backing).open(), disk);
        URI other = target.devices().getLast();
        Cli.of("copy", backing, other, "--offset", "1M", "--length", 5000).succeeds();
        assertThat(disk.bytes()).isEqualTo(oldWith(1 << 20, Arrays.copyOf(OLD, 5000)));

        Path twin = Files.write(directory.resolve("twin"), OLD);
        Cli.of("copy", other, twin, "--length", 100).succeeds();
        assertThat(twin).hasBinaryContent(Arrays.copyOf(OLD, 100));
    }

    @Test
    void aFailedTransferOrFlushIsAFailure() throws IOException {
        URI uri = serve(new ArrayBackend(OLD) {
            @Override
            public synchronized void read(long offsetBytes, MemorySegment into) throws IOException {
                throw new IOException("unreadable");
            }

            @Override
            public synchronized void flush() throws IOException {
                if (dirty()) {
                    super.flush();
                    throw new IOException("cannot sync");
                }
            }
        });
        assertThat(Cli.of("copy", uri, directory.resolve("out"))
                        .fails(1, "read of")
                        .out())
                .isEmpty();
        assertThat(Cli.of("copy", file(new byte[4096]), uri).fails(1, "flush").out())
                .isEmpty();
    }

    @Test
    void aReadOnlyDeviceIsRefused() throws IOException {
        Cli.of("copy", file(new byte[1]), serve(new MemoryBackend(8192, 4096, true)))
                .fails(1, "read-only");
    }

    @Test
    void aTerminalShowsProgress() throws IOException {
        Cli cli = new Cli();
        cli.terminal = true;
        assertThat(cli.run("copy", file(OLD), serve(disk)).succeeds().err()).contains("% of 5 MiB", " \r");
    }
}
