package io.nvmf4j.cli.target;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import io.nvmf4j.backends.Backends;
import io.nvmf4j.cli.Cli;
import io.nvmf4j.cli.Main;
import io.nvmf4j.cli.Running;
import io.nvmf4j.core.os.Libc;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import jdk.jfr.consumer.RecordingFile;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ServeTest {
    private static final String LOOPBACK = "nvme+tcp://127.0.0.1:0";

    @TempDir
    Path directory;

    private final Cli server = new Cli();
    private Thread thread;

    /** Returns the words after "ready". */
    private List<String> serve(Object... args) throws Exception {
        List<Object> all = new ArrayList<>(List.of("serve"));
        all.addAll(List.of(args));
        server.environment.put("XDG_STATE_HOME", directory.toString());
        server.environment.put("RUNTIME_DIRECTORY", directory.toString());
        thread = Thread.ofPlatform().start(() -> server.run(all.toArray()));
        List<String> words = List.of(server.firstLine.get().split(" ", -1));
        assertThat(words.getFirst()).isEqualTo("ready");
        return words.subList(1, words.size());
    }

    @AfterEach
    void stop() throws InterruptedException {
        server.stop.request();
        if (thread != null) {
            thread.join();
            server.succeeds();
        }
    }

    @Test
    void createsAndServesAFileBesideMemory() throws Exception {
        Path file = directory.resolve("disk");
        List<String> devices =
                serve(file, "mem:2M", "--size", "1M", "--block-size", "512", "--engine", "file", "--listen", LOOPBACK);
        assertThat(devices).hasSize(2).allMatch(uri -> uri.contains("/nqn.2026-12.io.nvmf4j:"));
        try (BlockDevice first = BlockDevice.open(devices.get(0));
                BlockDevice second = BlockDevice.open(devices.get(1))) {
            first.write(0, Cli.random(512));
            assertThat(second.geometry().sizeBytes()).isEqualTo(2 << 20);
        }
        stop();
        assertThat(Files.readAllBytes(file)).hasSize(1 << 20).startsWith(Cli.random(512));
        assertThat(server.err()).contains("engine file");
        assertThat(directory.resolve("nvmf4j")).isNotEmptyDirectory();
    }

    @Test
    void aReloadNoticesThatAFileHasGrown() throws Exception {
        Path file = directory.resolve("disk");
        try (BlockDevice device = BlockDevice.open(
                serve(file, "--size", "1M", "--listen", LOOPBACK).getFirst())) {
            Running.resize(file, 2 << 20);
            Cli reload = new Cli();
            reload.environment.putAll(server.environment);
            assertThat(reload.run("reload").succeeds().out()).contains("from 1048576 to 2097152 bytes");
            Running.until(() -> device.geometry().sizeBytes() == 2 << 20);
        }
    }

    @Test
    void storageThatAFileWouldWaitForOrExtendIsAFailure() throws IOException {
        server.environment.put("RUNTIME_DIRECTORY", directory.toString());
        server.environment.put("XDG_STATE_HOME", directory.toString());
        Path small = Running.resize(directory.resolve("small"), 4096);

        server.run("serve", "mem:1M", Files.createFile(directory.resolve("empty")), "--listen", LOOPBACK)
                .fails(1, "empty");
        server.run("serve", small, "--size", "1M", "--listen", LOOPBACK).fails(1, "small");
        assertThat(small).hasSize(4096);
    }

    @Test
    void aReplacementThatCannotBeOpenedFailsTheReloadAndTheNextOneTakesItUp() throws Exception {
        Path disk = Running.resize(directory.resolve("disk"), 4096);
        try (Running target = new Running(directory).start(disk, "--listen", LOOPBACK)) {
            Files.delete(disk);
            Files.createDirectory(disk);
            target.run("reload").fails(1, "is a directory", "keeps its old storage");
            assertThat(target.status().json()).containsEntry("/last_reload/ok", "false");

            Files.delete(disk);
            Running.resize(disk, 4096);
            assertThat(target.run("reload").succeeds().out()).contains("serve the storage that is now at");
            assertThat(target.status().json()).containsEntry("/health", "ok");
        }
    }

    @Test
    void aBackendThatCannotBeOpenedLeavesTheFilesAsTheyWere() throws Exception {
        Path existing = Files.write(directory.resolve("existing"), new byte[4096]);
        Path created = directory.resolve("created");

        server.run("serve", existing, created, directory, "--size", "4k", "--listen", LOOPBACK)
                .fails(1, "it is a directory");

        assertThat(existing).exists();
        assertThat(created).doesNotExist();
    }

    @Test
    void readOnlyCoversEveryKindOfBackend() throws Exception {
        Path file = Files.write(directory.resolve("disk"), new byte[8192]);
        List<String> devices =
                serve(file, "mem:1M", "null:1M", "--read-only", "-t", "tcp", "-a", "localhost", "-s", "0");
        assertThat(devices).hasSize(3);
        for (String uri : devices) {
            try (BlockDevice device = BlockDevice.open(uri)) {
                assertThat(device.geometry().readOnly()).isTrue();
                byte[] block = Cli.random(4096);
                assertThatIOException().isThrownBy(() -> device.write(0, block));
                device.read(0, block);
                assertThat(block).containsOnly(0);
            }
        }
    }

    @Test
    void admitsOnlyListedHosts() throws Exception {
        String uri = serve(
                        "mem:1M",
                        "--listen",
                        LOOPBACK,
                        "-n",
                        "vol",
                        "--allow-host",
                        "friend",
                        "--cntlid-range",
                        "70-79")
                .getFirst();
        assertThat(Cli.of("info", uri, "-q", "friend", "--json").succeeds().number("/cntlid"))
                .isBetween(70.0, 79.0);
        Cli.of("info", uri, "-q", "stranger").fails(1, "stranger");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            --size 1M --listen nvme+tcp://0.0.0.0:0 | --allow-any-host
            --size 1M --allow-host a --allow-any-host | choose one
            --size 1M --listen nvme+tcp://127.0.0.1:0/vol | names no subsystem
            --size 1M --cntlid-range 9-1 | controller id
            --size 1M --cntlid-range 9 | MIN-MAX
            --size 1M --reactors 0 | reactors
            --size 1M --cpus 8191 | no online CPU 8191
            --size 1M --cpus 0x3 | such as 0-3,8
            --size 1M --engine steam | io_uring
            --size 1M --block-size 8k | --block-size
            --size 1M --read-only | --read-only
            --size 1M mem:100 | whole blocks
            --size 1M rbd:image | POOL/IMAGE
            --size 1M --ceph-user admin | rbd:POOL/IMAGE
            --size 1000 | whole blocks
            --reactors 1 | --size
            """)
    void aMistakeCreatesNothing(String args, String cause) {
        List<Object> all = new ArrayList<>(List.of("serve", directory.resolve("disk")));
        all.addAll(List.of(args.split(" ", -1)));
        server.environment.put("XDG_STATE_HOME", directory.toString());
        server.stop.request();
        server.run(all.toArray()).fails(2, cause);
        assertThat(directory).isEmptyDirectory();
    }

    @Test
    void aPortInUseIsAFailure() throws IOException {
        try (Target other = Cli.target(Backends.memory(4096))) {
            server.environment.put("RUNTIME_DIRECTORY", directory.toString());
            server.environment.put("XDG_STATE_HOME", directory.toString());
            Cli cli =
                    server.run("serve", "mem:1M", "--listen", other.listeners().getFirst());
            assertThat(cli.fails(1, "in use").out()).isEmpty();
        }
    }

    @Test
    void withoutAStateDirectoryItSaysWhatIsLost() throws Exception {
        try (Running target = new Running(directory).write(Running.LISTENER)) {
            target.server.environment.put("STATE_DIRECTORY", target.file.toString());
            assertThat(target.start().server.err()).contains("persistent reservations are refused", "next flush fail");
        }
    }

    @Test
    void aStateDirectoryThatIsGivenAppliesToReadOnlyStorageToo() throws IOException {
        Path disk = Running.resize(directory.resolve("disk"), 1 << 20);
        server.stop.request();
        server.run("serve", disk, "--read-only", "--listen", "nvme+tcp://127.0.0.1:0", "--state-dir", disk)
                .fails(2, "cannot keep state in");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void tellsSystemd(boolean abstractName) throws Throwable {
        String name = abstractName
                ? "@nvmf4j-test-" + UUID.randomUUID()
                : directory.resolve("notify").toString();
        int fd = (int) Libc.link("socket", FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_INT, JAVA_INT))
                .invokeExact(1, 2 | Libc.O_NONBLOCK, 0);
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment address = arena.allocate(128, 2);
            address.set(JAVA_SHORT, 0, (short) 1);
            address.setString(2, name.replaceFirst("^@", "\0"));
            int bound = (int) Libc.link("bind", FunctionDescriptor.of(JAVA_INT, JAVA_INT, ADDRESS, JAVA_INT))
                    .invokeExact(fd, address, 2 + name.length());
            assertThat(bound).isZero();
            server.environment.put("NOTIFY_SOCKET", name);
            serve("null:1M", "--listen", LOOPBACK);
            stop();
            MemorySegment message = arena.allocate(JAVA_LONG, 8);
            for (String expected : List.of("READY=1", "STOPPING=1")) {
                long length = Libc.read(fd, message.address(), message.byteSize());
                assertThat(new String(message.asSlice(0, length).toArray(JAVA_BYTE), UTF_8))
                        .isEqualTo(expected);
            }
        } finally {
            Libc.close(fd);
        }
    }

    @Test
    void sighupReloadsAndSigtermEndsWithStatusZeroAndAWholeRecording() throws Exception {
        ProcessBuilder builder = new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin/java").toString(),
                "--enable-native-access=ALL-UNNAMED",
                "@src/main/jvm.options",
                "-XX:StartFlightRecording=filename=" + directory.resolve("serve.jfr"),
                "-cp",
                System.getProperty("java.class.path"),
                Main.class.getName(),
                "serve",
                "mem:1M",
                "--json",
                "--listen",
                LOOPBACK);
        builder.environment().remove("NOTIFY_SOCKET");
        builder.environment().put("RUNTIME_DIRECTORY", directory.toString());
        Process process =
                builder.redirectError(directory.resolve("log").toFile()).start();
        try {
            assertThat(process.inputReader().readLine()).startsWith("{\"ready\":true,");
            assertThat(new ProcessBuilder("sh", "-c", "kill -HUP " + process.pid())
                            .start()
                            .waitFor())
                    .isZero();
            Running.until(() -> Files.readString(directory.resolve("log")).contains("reloaded: no changes"));
            process.toHandle().destroy();
            assertThat(process.waitFor()).isZero();
            assertThat(directory.resolve("log")).content().endsWith("stopped\n");
            assertThat(RecordingFile.readAllEvents(directory.resolve("serve.jfr")))
                    .isNotEmpty();
        } finally {
            process.destroyForcibly();
        }
    }
}
