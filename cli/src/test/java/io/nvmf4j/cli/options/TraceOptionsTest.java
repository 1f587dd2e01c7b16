package io.nvmf4j.cli.options;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.backends.Backends;
import io.nvmf4j.cli.Cli;
import io.nvmf4j.cli.Running;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.net.URI;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TraceOptionsTest {
    @TempDir
    Path directory;

    @Test
    void serveAndEachHostCommandWriteATrace() throws Exception {
        Cli server = new Cli();
        CompletableFuture<Cli> serving = Futures.background(() -> server.run(
                "serve",
                "mem:1M",
                "--listen=nvme+tcp://127.0.0.1:0",
                "--control=" + directory.resolve("control"),
                "--state-dir=" + directory.resolve("state"),
                "--trace=" + directory.resolve("serve")));
        try {
            URI device = URI.create(server.firstLine.get().substring("ready ".length()));
            Cli.of("discover", device.resolve("/"), "--trace", directory.resolve("discover"))
                    .succeeds();
            Cli.of("info", device, "--trace", directory.resolve("info")).succeeds();
            Cli.of("copy", device, directory.resolve("image"), "--trace", directory.resolve("copy"))
                    .succeeds();
            Cli.of(
                            "perf",
                            device,
                            "--warmup=0",
                            "--time=0.3",
                            "--trace-size=256k",
                            "--trace",
                            directory.resolve("perf"))
                    .succeeds();
        } finally {
            server.stop.request();
            serving.join().succeeds();
        }

        for (String command : new String[] {"serve", "discover", "info", "copy", "perf"}) {
            assertThat(directory.resolve(command)).content(ISO_8859_1).contains("queue 0 of nvme+tcp://127.0.0.1");
        }
        assertThat(Files.size(directory.resolve("perf"))).isLessThanOrEqualTo(256 << 10);
    }

    @Test
    void neitherEndOfACopyCanBeItsTraceEvenIfItIsOne() throws IOException {
        Path trace = directory.resolve("trace");
        Path fresh = directory.resolve("fresh");
        try (Target target = Cli.target(Backends.memory(1 << 20))) {
            URI device = target.devices().getFirst();
            Cli.of("info", device, "--trace", trace).succeeds();
            byte[] before = Files.readAllBytes(trace);

            Cli.of("copy", trace, device, "--trace", Files.createLink(directory.resolve("link"), trace))
                    .fails(2, "is also FROM");
            Cli.of("copy", device, fresh, "--trace", directory.resolve("./fresh"))
                    .fails(2, "is also TO");

            assertThat(trace).hasBinaryContent(before);
            assertThat(fresh).doesNotExist();
        }
    }

    @Test
    void aBackendCannotBeTheTrace() throws IOException {
        Path disk = directory.resolve("disk.img");
        Path config = Files.writeString(
                directory.resolve("nvmf4j.toml"),
                Running.LISTENER + Running.subsystem(Cli.NQN, "allow_any_host = true") + Running.namespace(1, disk));

        Cli.of("serve", disk, "--size=1M", "--trace", disk).fails(2, "is also a backend");
        Cli.of("serve", "--config", config, "--trace", disk).fails(2, "is also namespace 1");

        assertThat(disk).doesNotExist();
    }

    private static BlockDevice traced(Target target, Path trace) throws IOException {
        return BlockDevice.open(
                target.devices().getFirst(),
                Options.builder().traceFile(trace).maxTraceBytes(256 << 10).build());
    }

    @Test
    void aTraceKeepsItsLockWhenItsProcessReadsIt() throws IOException {
        Path trace = directory.resolve("trace");
        try (Target target = Cli.target(Backends.memory(1 << 20));
                BlockDevice _ = traced(target, trace)) {
            assertThat(Files.readAllBytes(trace)).isNotEmpty();
            try (FileChannel other = FileChannel.open(trace, StandardOpenOption.WRITE)) {
                assertThat(other.tryLock()).isNull();
            }
        }
    }

    @Test
    void aFileThatTookTheTracesNameIsSpared() throws IOException {
        Path trace = directory.resolve("trace");
        try (Target target = Cli.target(Backends.memory(1 << 20));
                BlockDevice device = traced(target, trace)) {
            Files.move(trace, directory.resolve("kept"));
            Files.writeString(trace, "notes");
            for (int i = 0; i < 1500; i++) {
                device.read(0, new byte[4096]);
            }
        }
        assertThat(trace).hasContent("notes");
        assertThat(directory.resolve("kept")).content(ISO_8859_1).contains("queue 0 of");
        assertThat(directory.resolve(".trace.tmp")).doesNotExist();
    }

    @Test
    void aSizeThatCannotWorkIsBadUsage() {
        Cli.of("serve", "mem:1M", "--trace-size=1M").fails(2, "needs --trace");
        Cli.of("serve", "mem:1M", "--trace-size=1k", "--trace", directory.resolve("trace"))
                .fails(2, "at least 256 KiB");
    }
}
