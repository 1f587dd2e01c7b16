package io.nvmf4j.cli.target;

import static io.nvmf4j.cli.Running.LISTENER;
import static io.nvmf4j.cli.Running.namespace;
import static io.nvmf4j.cli.Running.resize;
import static io.nvmf4j.cli.Running.subsystem;
import static io.nvmf4j.cli.Running.until;
import static java.nio.file.StandardCopyOption.REPLACE_EXISTING;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import io.nvmf4j.cli.Cli;
import io.nvmf4j.cli.Running;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.Options;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Storage that is exchanged, replaced or lost under the daemon and its hosts. */
class StorageChangeTest {
    private static final int SIZE = 1 << 20;
    private static final String VOL = LISTENER + subsystem("vol");
    private static final String UUID = "uuid = '5a1e0000-0000-4000-8000-000000000001'\n";
    private static final String NGUID = "nguid = '5a1e0000-0000-4000-8000-000000000002'\n";
    private static final String BOTH_IDS = UUID + NGUID;

    @TempDir
    Path directory;

    private final byte[] block = Cli.random(4096);
    private Running target;
    private Path a;
    private Path b;

    @BeforeEach
    void prepare() throws IOException {
        target = new Running(directory);
        a = resize(directory.resolve("a"), SIZE);
        b = resize(directory.resolve("b"), SIZE);
    }

    @AfterEach
    void stop() throws IOException {
        target.close();
    }

    @ParameterizedTest
    @ValueSource(strings = {"exchange", "other backend", "other backend under the UUID"})
    void aBusyHostNeverWritesToTheDiskThatTakesItsNsid(String change) throws Exception {
        String id = change.endsWith("UUID") ? UUID : "";
        boolean exchanges = change.equals("exchange");
        target.write(VOL, namespace(1, a, id), exchanges ? namespace(2, b) : "").start();
        String uri = firstNamespace();
        AtomicInteger written = new AtomicInteger();
        BlockDevice device = open(uri);
        CompletableFuture<Void> writer = Futures.background(() -> {
            while (true) {
                device.write(written.getAndIncrement() % 256 * 4096L, block);
            }
        });
        until(() -> written.get() > 10);

        Cli reload = target.reload(VOL, namespace(1, b, id), exchanges ? namespace(2, a) : "")
                .succeeds();
        until(writer::isDone);
        assertThat(writer.exceptionNow()).isInstanceOf(IOException.class);
        discard(device);
        assertThat(Files.readAllBytes(b)).containsOnly(0);
        assertThat(reload.err()).contains("namespace 1 of vol serves another disk than last time");

        target.open(uri, "host").write(0, block);
        assertThat(firstBlock(b)).isEqualTo(block);
    }

    @Test
    void identifiersCannotPassToOtherStorageWhileTheirOwnIsServed() throws Exception {
        target.write(VOL, namespace(1, a, BOTH_IDS), namespace(2, b)).start();
        target.reload(VOL, namespace(1, b, BOTH_IDS), namespace(2, a))
                .fails(2, "has the identifiers of the storage that is now namespace 2", "nothing was changed");
    }

    @Test
    void aRestartOntoOtherStorageIsLogged() throws Exception {
        target.write(VOL, namespace(1, a)).start();
        assertThat(restart().server.err()).doesNotContain("than last time");
        target.write(VOL, namespace(1, b));
        assertThat(restart().server.err()).contains("namespace 1 of vol serves another disk than last time");
    }

    @Test
    void twoTargetsWithTheDefaultNqnDoNotTakeEachOthersDisksForTheirOwn() throws Exception {
        String[] addresses = {freeAddress(), freeAddress(), freeAddress()};
        for (int run = 0; run < 4; run++) {
            try (Running next =
                    new Running(directory).start(run == 0 || run == 2 ? a : b, "--listen", addresses[run % 2])) {
                assertThat(next.server.err()).doesNotContain("than last time");
            }
        }
        try (Running both = new Running(directory).start(b, "--listen", addresses[2], "--listen", addresses[0])) {
            assertThat(both.server.err()).contains("another disk than last time");
        }
        assertThat(target.start(a, "--listen", addresses[2]).server.err()).contains("another disk than last time");
    }

    @Test
    void aCreatedVolumeThatIsMissingWaitsUntilItIsRestored() throws Exception {
        Path made = directory.resolve("made");
        target.write(VOL, namespace(1, made, UUID, "size = '1M'", "create = true"))
                .start();
        target.open(firstNamespace(), "host").write(0, block);
        target.close();
        Path away = Files.move(made, directory.resolve("away"));

        assertThat(restart().status().json()).containsEntry("/namespaces/0/state", "waiting");
        assertThat(target.run("status").out())
                .contains("was served before and is missing", "To start afresh", "truncate -s 1048576");
        target.run("reload").succeeds();
        assertThat(made).doesNotExist();

        Files.move(away, made);
        until(() -> target.status().json().get("/health").equals("ok"));
        byte[] back = new byte[4096];
        target.open(target.listener() + "/vol", "host").read(0, back);
        assertThat(back).isEqualTo(block);
    }

    @ParameterizedTest
    @ValueSource(strings = {UUID, NGUID, BOTH_IDS})
    void aVolumeThatIsMissingFromItsNewPathIsNotCreatedUnderItsIdentifiers(String ids) throws Exception {
        Path moved = directory.resolve("moved");
        target.write(VOL, namespace(1, a, "size = '1M'", "create = true")).start();
        target.reload(VOL, namespace(1, a, ids, "size = '1M'", "create = true")).succeeds();

        Cli reload = target.reload(VOL, namespace(1, moved, ids, "size = '1M'", "create = true"));
        assertThat(moved).doesNotExist();
        assertThat(reload.fails(2, "nothing was changed").err()).contains("was served before", "To start afresh");
        assertThat(restart().status().json()).containsEntry("/namespaces/0/state", "waiting");
        assertThat(moved).doesNotExist();

        target.reload(VOL, namespace(1, moved, ids.replace("5a1e", "b1a0"), "size = '1M'", "create = true"))
                .succeeds();
        until(() -> target.status().json().get("/health").equals("ok"));
        assertThat(moved).hasSize(SIZE);
    }

    @ParameterizedTest
    @ValueSource(strings = {"", BOTH_IDS})
    void aHostNeverWritesToTheOtherOfTwoServedFilesThatExchangeTheirNames(String ids) throws Exception {
        target.write(VOL, namespace(1, a, ids), namespace(2, b)).start();
        String uri = firstNamespace();
        BlockDevice device = open(uri);
        device.write(0, block);
        Path aside = Files.move(a, directory.resolve("aside"));
        Files.move(b, a);
        Files.move(aside, b);

        target.run("reload").succeeds();
        until(() -> target.status().json().get("/health").equals("ok"));
        assertThatIOException().isThrownBy(() -> device.write(0, block));
        discard(device);
        assertThat(Files.readAllBytes(a)).containsOnly(0);
        assertThat(firstBlock(b)).isEqualTo(block);
    }

    @ParameterizedTest
    @ValueSource(strings = {"", UUID, BOTH_IDS})
    void aReloadTakesUpTheFileThatWasMovedOverTheServedOneAsAnotherDisk(String ids) throws Exception {
        target.write(VOL, namespace(1, a, ids)).start();
        assertReplacementIsTakenUp();
    }

    @Test
    void soDoesATargetWithoutAFile() throws Exception {
        target.start(a, "--nqn", "vol", "--listen", "nvme+tcp://127.0.0.1:0");
        assertReplacementIsTakenUp();
    }

    @Test
    void aReplacementOfAnotherSizeThanTheFlagIsAnErrorAndNoChange() throws Exception {
        target.start(a, "--size", "1M", "--nqn", "vol", "--listen", "nvme+tcp://127.0.0.1:0");
        Files.move(resize(b, 2 * SIZE), a, REPLACE_EXISTING);
        for (int reloads = 0; reloads < 2; reloads++) {
            assertThat(target.run("reload")
                            .fails(1, "keeps its old storage", "--size")
                            .out())
                    .contains("no changes");
        }
        resize(a, SIZE);
        assertThat(target.run("reload").succeeds().out()).contains("serve the storage that is now at");
    }

    private void assertReplacementIsTakenUp() throws Exception {
        String uri = firstNamespace();
        BlockDevice device = open(uri);
        device.write(0, block);
        Files.move(b, a, REPLACE_EXISTING);
        assertThatIOException().isThrownBy(device::flush);
        until(() -> target.status().json().get("/health").equals("degraded"));

        assertThat(target.run("reload", "--dry-run").succeeds().out()).contains("serve the storage that is now at");
        assertThat(target.run("reload").succeeds().out()).contains("serve the storage that is now at");
        until(() -> target.status().json().get("/health").equals("ok"));
        assertThatIOException().isThrownBy(() -> device.write(0, block));
        discard(device);
        assertThat(Files.readAllBytes(a)).containsOnly(0);

        BlockDevice next = target.open(uri, "host");
        next.write(0, block);
        next.flush();
        assertThat(firstBlock(a)).isEqualTo(block);
        assertThat(target.run("reload").succeeds().out()).contains("no changes");
    }

    @Test
    void aDeletedFileStaysReadableAndIsNotCreatedAgain() throws Exception {
        target.write(VOL, namespace(1, a, "size = '1M'", "create = true")).start();
        BlockDevice device = open(firstNamespace());
        device.write(0, block);
        Files.delete(a);
        assertThatIOException().isThrownBy(device::flush);

        assertThat(target.run("reload").succeeds().err()).contains("namespace 1 of vol cannot be flushed");
        assertThat(target.status().json()).containsEntry("/health", "degraded");
        assertThat(a).doesNotExist();
        byte[] back = new byte[4096];
        device.read(0, back);
        assertThat(back).isEqualTo(block);
        discard(device);
    }

    @Test
    void twoFilesThatExchangeTheirNamesAreTakenUpWithoutAConfiguration() throws Exception {
        target.start(a, b.toString(), "--nqn", "vol", "--listen", "nvme+tcp://127.0.0.1:0");
        Path aside = Files.move(a, directory.resolve("aside"));
        Files.move(b, a);
        Files.move(aside, b);
        target.run("reload").succeeds();
        target.open(firstNamespace(), "host").write(0, block);
        assertThat(firstBlock(a)).isEqualTo(block);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aTruncatedFileIsAnotherDiskEvenToAHostThatFlushedEverything(boolean seenAndLongAgain) throws Exception {
        String listener = freeAddress();
        target.write(VOL.replace("nvme+tcp://127.0.0.1:0", listener), namespace(1, a, "size = '1M'"))
                .start();
        try (BlockDevice device = BlockDevice.open(
                listener + "/vol",
                Options.builder().reconnectDelay(Duration.ofMillis(50)).build())) {
            device.write(SIZE - 4096, block);
            device.flush();
            if (seenAndLongAgain) {
                resize(resize(a, 4096), SIZE);
                // Another host's flush finds the loss at once. The target's own inspection would take five seconds.
                BlockDevice other = open(listener + "/vol");
                assertThatIOException().isThrownBy(() -> {
                    try (other) {
                        other.write(0, block);
                    }
                });
                until(() -> target.status().json().get("/health").equals("degraded"));
            } else {
                target.close();
                resize(a, 4096);
            }
            assertThat(restart().server.err())
                    .contains("another disk than last time (its storage was replaced or truncated)");
            assertThatIOException().isThrownBy(() -> device.read(SIZE - 4096, new byte[4096]));
        }
        target.open(listener + "/vol", "host").write(0, block);
        assertThat(restart().server.err()).doesNotContain("than last time");
    }

    @Test
    void aRenamedFileIsFollowedAsTheRefusalSays() throws Exception {
        target.write(VOL, namespace(1, a)).start();
        String renamed = namespace(1, Files.move(a, directory.resolve("renamed")));
        target.reload(VOL, renamed).fails(2, "reload with enabled = false first");
        target.reload(VOL, renamed, "enabled = false").succeeds();
        assertThat(target.reload(VOL, renamed).succeeds().err()).doesNotContain("than last time");
    }

    @Test
    void configCheckNamesADiskImage() throws IOException {
        Path image = resize(Files.write(directory.resolve("a.qcow2"), new byte[] {'Q', 'F', 'I', (byte) 0xfb}), SIZE);
        Cli check = target.write(VOL, namespace(1, image)).run("config", "check", target.file);
        assertThat(check.out() + check.err()).contains("qcow2 image");
    }

    private static String freeAddress() throws IOException {
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            return "nvme+tcp://127.0.0.1:" + socket.getLocalPort();
        }
    }

    /** From the ready line, since a status takes a quarter of a second to measure its rates. */
    private String firstNamespace() {
        return target.server.firstLine.join().split("[ ?]", -1)[1] + "?nsid=1";
    }

    private Running restart() throws Exception {
        target.close();
        target = new Running(directory);
        return target.start();
    }

    private static BlockDevice open(String uri) throws IOException {
        return BlockDevice.open(
                uri,
                Options.builder()
                        .hostNqn("host")
                        .ioQueues(1)
                        // A write that is in flight when its path is given up waits twice this long to be fenced.
                        .keepAliveTimeout(Duration.ofSeconds(2))
                        .reconnectDelay(Duration.ofMillis(50))
                        .controllerLossTimeout(Duration.ofMillis(200))
                        .build());
    }

    /** Its last writes were never flushed, and closing must say so. */
    private static void discard(BlockDevice device) {
        assertThatIOException().isThrownBy(device::close);
    }

    private static byte[] firstBlock(Path file) throws IOException {
        return Arrays.copyOf(Files.readAllBytes(file), 4096);
    }
}
