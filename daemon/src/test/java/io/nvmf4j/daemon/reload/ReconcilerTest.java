package io.nvmf4j.daemon.reload;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.awaitility.Awaitility.await;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Backends;
import io.nvmf4j.daemon.config.NamespaceConfig;
import io.nvmf4j.daemon.reload.ReloadResult.Outcome;
import io.nvmf4j.daemon.storage.StorageOpener;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.target.TargetStatus.NamespaceStatus;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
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
        assertThat(result.warnings()).anyMatch(line -> line.startsWith("waiting for namespace 2 of vol: cannot"));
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
}
