package io.nvmf4j.daemon.reload;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.awaitility.Awaitility.await;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Backends;
import io.nvmf4j.daemon.config.NamespaceConfig;
import io.nvmf4j.daemon.reload.ReloadResult.Outcome;
import io.nvmf4j.daemon.storage.NamespaceStorage;
import io.nvmf4j.daemon.storage.StorageOpener;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.target.TargetStatus.NamespaceStatus;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What is refused before anything changes, and what is applied in part. */
class ReconcilerTest extends ReloadFixture {
    private static final String EMPTY = LISTENER + subsystem("vol");
    private static final String UUID = "5a1e0000-0000-4000-8000-000000000001";
    private static final String IDS = "uuid = '" + UUID + "'\nnguid = '5a1e0000-0000-4000-8000-000000000002'";
    private static final String CREATE = "create = true\nsize = '4k'";

    private final StorageOpener opener = new StorageOpener(Optional.empty());

    @Test
    void anExtensionThatFailsAllTheSameIsNotCalledARefusal() throws Exception {
        start(openerWith(Map.of("fixed", Backends.memory(4096))), EMPTY);

        ReloadResult result =
                apply(EMPTY, namespace(1, file("first", 4096), "size = '2M'"), namespace(2, "fixed", "size = '2M'"));

        assertThat(result.summary()).startsWith("reloaded in part");
        assertThat(result.errors()).singleElement().asString().contains("namespace 2 of vol", "cannot be resized");
        assertThat(reconciler.target().status().namespaces())
                .singleElement()
                .returns(2L << 20, NamespaceStatus::sizeBytes);
        assertThat(reconciler.storage().getLast().problem()).isPresent();
    }

    @Test
    void storageThatIsServedUnderAnotherNameIsRefused() throws Exception {
        Path disk = file("disk", 4096);
        String first = EMPTY + namespace(1, disk, "read_only = true");
        start(opener, first);

        ReloadResult result = apply(
                first,
                subsystem("other"),
                namespace(1, Files.createSymbolicLink(directory.resolve("link"), disk), "read_only = true"));

        assertThat(result.outcome()).isEqualTo(Outcome.REFUSED);
        assertThat(result.errors())
                .singleElement()
                .asString()
                .contains("nvmf4j.toml:13: namespace 1 of vol and namespace 1 of other have the same storage");
        assertThat(reconciler.config().subsystems()).hasSize(1);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void identifiersMayNotLeaveServedStorageEvenForStorageThatIsNotOpen(boolean dryRun) throws Exception {
        Path disk = file("disk", 4096);
        start(opener, EMPTY, namespace(1, disk, IDS));

        ReloadResult result = reconciler.apply(config(EMPTY, namespace(1, "missing", IDS), namespace(2, disk)), dryRun);

        assertThat(result.outcome()).isEqualTo(Outcome.REFUSED);
        assertThat(result.errors())
                .singleElement()
                .asString()
                .contains("has the identifiers of the storage that is now namespace 2");
    }

    @Test
    void onlyTheNamespaceWhoseStateIsDamagedWaits() throws Exception {
        start(opener, EMPTY, namespace(1, "mem:1M"));
        Path damaged = Files.writeString(directory.resolve("state/" + UUID + ".reservations"), "damaged");

        ReloadResult result = applies(EMPTY, namespace(2, file("disk", 4096), IDS), namespace(3, "mem:1M"));

        assertThat(servedNsids()).containsExactly(3);
        assertThat(result.warnings())
                .anyMatch(line -> line.matches("waiting for namespace 2 of vol: .* are damaged.*"));
        Files.delete(damaged);
        await().until(() -> servedNsids().equals(List.of(2, 3)));
    }

    @Test
    void aDiskThatIsGivenUpForOneWhoseStateIsDamagedIsAnError() throws Exception {
        start(opener, EMPTY, namespace(1, file("old", 4096)));
        Files.writeString(directory.resolve("state/" + UUID + ".reservations"), "damaged");

        ReloadResult result = apply(EMPTY, namespace(1, file("new", 4096), IDS));

        assertThat(servedNsids()).isEmpty();
        assertThat(result.outcome()).isEqualTo(Outcome.PARTLY_APPLIED);
        assertThat(result.errors()).singleElement().asString().contains("namespace 1 of vol", ".reservations");
    }

    @Test
    void aHostIsRevokedAlthoughTheNewDiskOfAnNsidCannotBeRecorded() throws Exception {
        String first = namespace(1, "mem:1M");
        start(opener, LISTENER, subsystem("vol", "allow_hosts = ['stays', 'goes']"), first, namespace(2, "mem:1M"));
        Path history;
        try (Stream<Path> files = Files.list(directory.resolve("state"))) {
            history = files.filter(file -> file.toString().endsWith(".namespaces"))
                    .findFirst()
                    .orElseThrow();
        }
        Files.delete(history);
        Path obstacle = Files.createDirectories(history.resolve("obstacle"));

        ReloadResult result =
                apply(LISTENER, subsystem("vol", "allow_hosts = ['stays']"), first, namespace(2, file("disk", 4096)));

        URI device = reconciler.target().devices().getFirst();
        assertThatIOException()
                .isThrownBy(() -> BlockDevice.open(
                                device, Options.builder().hostNqn("goes").build())
                        .close());
        BlockDevice.open(device, Options.builder().hostNqn("stays").build()).close();
        assertThat(result.errors())
                .singleElement()
                .asString()
                .startsWith("namespace 2 of vol cannot be served from its new storage: cannot");
        Files.delete(obstacle);
        Files.delete(history);
        await().until(() -> servedNsids().equals(List.of(1, 2)));
    }

    @Test
    void aRefusedChangeDeletesTheFileThatItCreated() throws Exception {
        start(opener, EMPTY);

        assertThat(apply(EMPTY, namespace(1, "disk", CREATE), namespace(2, directory))
                        .outcome())
                .isEqualTo(Outcome.REFUSED);

        assertThat(directory.resolve("disk")).doesNotExist();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aRefusedChangeKeepsAFileThatSomeoneElsePutAtThePath(boolean afterOpening) throws Exception {
        Path disk = directory.resolve("disk");
        Path restored = file("restored", 4096);
        CompletableFuture<Boolean> moved = new CompletableFuture<>();
        start(
                new StorageOpener(Optional.empty()) {
                    @Override
                    public Backend open(NamespaceConfig namespace) throws IOException {
                        if (namespace.nsid() == 2) {
                            moved.join();
                            throw new IOException("it is broken");
                        }
                        Backend early = afterOpening ? super.open(namespace) : null;
                        Files.move(restored, disk, StandardCopyOption.REPLACE_EXISTING);
                        moved.complete(true);
                        return early != null ? early : super.open(namespace);
                    }
                },
                EMPTY);

        assertThat(apply(EMPTY, namespace(1, disk, CREATE), namespace(2, "mem:1M"))
                        .outcome())
                .isEqualTo(Outcome.REFUSED);

        assertThat(disk).exists();
    }

    @ParameterizedTest
    @CsvSource({
        "missing, does not exist yet",
        "empty, is still empty",
        "late, does not exist yet",
        "elsewhere, another namespace waits for it"
    })
    void aServedNamespaceIsNotGivenUpForStorageThatIsNotOpen(String backend, String cause) throws Exception {
        file("empty", 0);
        String other = subsystem("other") + namespace(1, "elsewhere");
        start(opener, EMPTY, namespace(1, file("disk", 4096)), namespace(2, "late"), other);

        for (boolean dryRun : List.of(true, false)) {
            ReloadResult result = reconciler.apply(config(EMPTY, namespace(1, backend)), dryRun);

            assertThat(result.outcome()).isEqualTo(Outcome.REFUSED);
            assertThat(result.errors()).singleElement().asString().contains(cause, "enabled = false first");
            assertThat(servedNsids()).containsExactly(1);
        }
    }

    @Test
    void aServedNamespaceIsNotGivenUpForStorageThatCannotBeExtended() throws Exception {
        start(openerWith(Map.of("fixed", Backends.memory(4096))), EMPTY, namespace(1, file("disk", 4096)));

        assertThat(apply(EMPTY, namespace(1, "fixed", "size = '2M'")).outcome()).isEqualTo(Outcome.REFUSED);

        assertThat(servedNsids()).containsExactly(1);
    }

    @Test
    void aDryRunAcceptsStorageThatWouldBeCreatedAndCreatesNothing() throws Exception {
        start(opener, EMPTY, namespace(1, file("disk", 4096)));

        assertThat(reconciler
                        .apply(config(EMPTY, namespace(1, "new", CREATE)), true)
                        .outcome())
                .isEqualTo(Outcome.APPLIED);

        assertThat(directory.resolve("new")).doesNotExist();
    }

    @ParameterizedTest
    @ValueSource(strings = {"unserved", "ofVol", "ofOther"})
    void smallerStorageIsRefusedUnderTheSameIdentifiersWhereverItComesFrom(String backend) throws Exception {
        file("unserved", 4096);
        String other = subsystem("other") + namespace(1, file("ofOther", 4096));
        start(opener, EMPTY, namespace(1, file("disk", 8192), IDS), namespace(2, file("ofVol", 4096)), other);

        for (boolean dryRun : List.of(true, false)) {
            ReloadResult result = reconciler.apply(config(EMPTY, namespace(1, backend, IDS)), dryRun);

            assertThat(result.outcome()).isEqualTo(Outcome.REFUSED);
            assertThat(result.errors()).singleElement().asString().contains("cannot shrink from 8192 to 4096");
        }
    }

    @Test
    void storageThatWasWaitedForIsNotServedAsASmallerDiskUnderTheSameIdentifiers() throws Exception {
        CompletableFuture<Boolean> appears = new CompletableFuture<>();
        StorageOpener late = new StorageOpener(Optional.empty()) {
            @Override
            public void probe(NamespaceConfig namespace) {
                if (namespace.nqn().equals("vol") && namespace.path().endsWith("moves")) {
                    appears.join();
                }
            }
        };
        String other = subsystem("other") + namespace(1, file("moves", 8192));
        start(late, EMPTY, namespace(1, file("disk", 8192), IDS), other);
        applies(EMPTY, namespace(1, "moves", IDS));

        Files.move(file("smaller", 4096), directory.resolve("moves"), StandardCopyOption.REPLACE_EXISTING);
        appears.complete(true);

        NamespaceStorage storage = reconciler.storage().getFirst();
        await().until(() -> !storage.problem().equals(Optional.of("it is being opened")));
        assertThat(storage.problem().orElse("served")).contains("cannot shrink from 8192 to 4096");
        applies(EMPTY, namespace(1, "moves", IDS.replace("5a1e", "b1a0")));
        await().until(() -> servedNsids().equals(List.of(1)));
    }

    @ParameterizedTest
    @ValueSource(strings = {"directory", "empty", "less than one block", "qcow2 image"})
    void anUnusableReplacementLeavesTheOldStorageOpenAndStopsNoOtherChange(String cause) throws Exception {
        Path disk = file("disk.qcow2", 8192);
        String first = EMPTY + namespace(1, disk, IDS);
        start(opener, first);
        Files.delete(disk);
        switch (cause) {
            case "directory" -> Files.createDirectory(disk);
            case "empty" -> Files.createFile(disk);
            case "qcow2 image" -> Files.write(disk, Arrays.copyOf(new byte[] {'Q', 'F', 'I', (byte) 0xfb}, 4096));
            default -> Files.write(disk, new byte[100]);
        }

        for (boolean dryRun : List.of(true, false)) {
            ReloadResult result = reconciler.apply(config(first, subsystem("more")), dryRun);

            assertThat(result.outcome()).isEqualTo(Outcome.PARTLY_APPLIED);
            assertThat(result.changes()).containsExactly("add subsystem more");
            assertThat(result.errors()).singleElement().asString().contains("keeps its old storage", cause);
            assertThat(servedNsids()).containsExactly(1);
        }
        Files.delete(disk);
        file("disk.qcow2", 4096);
        assertThat(applies(first).changes()).anyMatch(line -> line.startsWith("serve the storage that is now at"));
    }

    @Test
    void aReplacementThatFailsToOpenIsAnErrorAndNoChange() throws Exception {
        Path disk = file("disk", 4096);
        AtomicBoolean locked = new AtomicBoolean();
        StorageOpener failing = new StorageOpener(Optional.empty()) {
            @Override
            public Backend open(NamespaceConfig namespace) throws IOException {
                if (locked.get()) {
                    throw new IOException("it is locked");
                }
                return super.open(namespace);
            }
        };
        start(failing, EMPTY, namespace(1, disk));
        Files.move(file("new", 4096), disk, StandardCopyOption.REPLACE_EXISTING);
        locked.set(true);

        ReloadResult result = apply(EMPTY, namespace(1, disk));

        assertThat(result.changes()).isEmpty();
        assertThat(result.errors()).singleElement().asString().contains("namespace 1 of vol", "it is locked");
    }

    @Test
    void discardingADiskInMemoryWarns() throws Exception {
        start(opener, EMPTY, namespace(1, "mem:1M"), namespace(3, "null:1M"), namespace(4, "mem:1M"));

        assertThat(applies(EMPTY, namespace(2, "mem:1M"), namespace(4, "mem:1M"))
                        .warnings())
                .anyMatch(line -> line.startsWith("namespace 1 of vol loses its contents"))
                .noneMatch(line -> line.matches("namespace [234] of vol loses.*"));
    }

    @ParameterizedTest
    @ValueSource(strings = {"copy", "a"})
    void identifiersMoveToASubsystemThatComesEarlierInTheFile(String backend) throws Exception {
        String otherIds = IDS.replace("5a1e", "b1a0");
        file("copy", 4096);
        String other = subsystem("other");
        start(opener, EMPTY, namespace(1, file("a", 4096), otherIds), other, namespace(2, file("b", 4096), IDS));

        ReloadResult result =
                applies(EMPTY, namespace(1, backend, IDS), other, namespace(2, file("c", 4096), otherIds));

        assertThat(result.warnings()).noneMatch(line -> line.contains("waiting"));
        assertThat(servedNsids()).containsExactlyInAnyOrder(1, 2);
    }

    @Test
    void aLargerSizeIsOneChange() throws Exception {
        start(opener, EMPTY, namespace(1, "disk", CREATE));

        assertThat(applies(EMPTY, namespace(1, "disk", CREATE.replace("4k", "8k")))
                        .changes())
                .containsExactly("grow namespace 1 of vol from 4096 to 8192 bytes");
    }
}
