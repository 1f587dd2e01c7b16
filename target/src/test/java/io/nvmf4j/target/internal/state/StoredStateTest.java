package io.nvmf4j.target.internal.state;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.backends.channel.FileKey;
import io.nvmf4j.proto.Status;
import io.nvmf4j.target.internal.spec.DerivedIds;
import io.nvmf4j.target.testing.Disk;
import io.nvmf4j.target.testing.FakeHost;
import io.nvmf4j.target.testing.TargetBench;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.UUID;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The sample was left by a target that served the disks a and b, and then a and c, to one host that was away by then. */
class StoredStateTest {
    private static final Path SAMPLE = Path.of("../api/stored/2/state");

    @TempDir
    private Path state;

    @BeforeEach
    void copySample() throws IOException {
        try (Stream<Path> files = Files.walk(SAMPLE)) {
            for (Path file : files.skip(1).toList()) {
                Files.copy(file, state.resolve(SAMPLE.relativize(file)));
            }
        }
    }

    @Test
    void theHostIsHeldBackFromTheChangedNsidAlone() throws IOException {
        try (TargetBench bench = new TargetBench()) {
            bench.stateDirectory = state;
            FakeHost host = host(bench.serve(new Disk("a"), new Disk("c")));
            assertThat(host.read(1, 0, 1).status()).isEqualTo(Status.SUCCESS);
            assertThat(Status.code(host.read(2, 0, 1).status())).isEqualTo(Status.INVALID_NAMESPACE);
        }
    }

    @Test
    void theFileKeepsItsIdentity() throws IOException {
        assertThat(IdentityFile.firstIdentity(file("as a later kernel reports it"), state))
                .isEqualTo("a");
    }

    @Test
    void theDisplacedDiskIsKnownAsReplaced() {
        assertThat(new ReplacedStorage(state).contains(DerivedIds.of("storage", "b")))
                .isTrue();
    }

    private static Disk file(String identity) {
        Disk disk = new Disk(identity);
        disk.key = new FileKey("handle", "1700000000.5");
        return disk;
    }

    private static FakeHost host(TargetBench bench) {
        FakeHost host = new FakeHost(bench);
        host.hostNqn = "nqn.2026-12.org.example:db1";
        host.hostId = new UUID(1, 2);
        return host.ready();
    }
}
