package io.nvmf4j.target.internal.state;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Backends;
import io.nvmf4j.backends.channel.FileKey;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.admin.NamespaceIds;
import io.nvmf4j.proto.nvm.ReservationRequest;
import io.nvmf4j.proto.nvm.ReservationStatus;
import io.nvmf4j.target.internal.spec.NamespacePolicy;
import io.nvmf4j.target.internal.spec.NamespaceSpec;
import io.nvmf4j.target.testing.Disk;
import io.nvmf4j.target.testing.FakeHost;
import io.nvmf4j.target.testing.FakeQueue;
import io.nvmf4j.target.testing.TargetBench;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.EnumSet;
import java.util.List;
import java.util.UUID;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A file keeps its identity, whatever a later kernel reports of it. */
class IdentityFileTest {
    @TempDir
    private Path state;

    @Test
    void anotherFilesystemIdOrGenerationChangesNothing() throws IOException {
        assertThat(identity("file:1:12:5.0:0", "handle", "5.0")).isEqualTo("file:1:12:5.0:0");
        assertThat(identity("file:2:12:5.0:9f", "handle", "5.0")).isEqualTo("file:1:12:5.0:0");
    }

    @Test
    void aBirthTimeThatAppearsOrGoesChangesNothing() throws IOException {
        assertThat(identity("handle:ab", "handle", "")).isEqualTo("handle:ab");
        assertThat(identity("file:0:12:5.0:0", "handle", "5.0")).isEqualTo("handle:ab");
        assertThat(identity("handle:cd", "handle", "")).isEqualTo("handle:ab");
        assertThat(identity("file:0:12:6.0:0", "handle", "6.0"))
                .as("born later")
                .isEqualTo("file:0:12:6.0:0");
    }

    @Test
    void anotherFileHasItsOwn() throws IOException {
        identity("first", "handle", "5.0");
        assertThat(identity("second", "other handle", "5.0")).isEqualTo("second");
    }

    @Test
    void aRealFileHasTheIdentityThatItsBackendDerives(@TempDir Path directory) throws IOException {
        Path path = Files.write(directory.resolve("disk"), new byte[4096]);
        for (int run = 0; run < 2; run++) {
            try (Backend file = Backends.file(path).open()) {
                assertThat(IdentityFile.firstIdentity(file, state)).isEqualTo(file.identity());
            }
        }
    }

    @Test
    void aDamagedRecordIsRefusedWithItsRemedy() throws IOException {
        identity("first", "handle", "5.0");
        try (Stream<Path> files = Files.list(state)) {
            Files.writeString(files.findFirst().orElseThrow(), "nvmf4j identity 1\nborn 5.0\n");
        }
        assertThatIOException()
                .isThrownBy(() -> identity("first", "handle", "5.0"))
                .withMessageContaining("is damaged: restore it, or delete it");
    }

    @Test
    void theTargetKeepsTheIdentifiersAndTheReservations() throws IOException {
        byte[][] identifiers = new byte[2][];
        for (int kernel = 0; kernel < 2; kernel++) {
            Disk disk = new Disk("as kernel " + kernel + " reports it");
            disk.key = new FileKey("handle", "5.0");
            NamespaceSpec spec = new NamespaceSpec(
                    1,
                    disk,
                    new NamespaceIds(null, null, 0),
                    1,
                    new NamespacePolicy(true, 0, 0),
                    disk.identity(),
                    EnumSet.allOf(NamespaceSpec.Default.class));
            try (TargetBench bench = new TargetBench()) {
                bench.stateDirectory = state;
                bench.serve(TargetBench.subsystem()
                        .withNamespaces(List.of(spec.withIdentity(TargetBench.NQN, disk.identity()))));
                FakeHost host = new FakeHost(bench);
                host.hostId = new UUID(0, 1);
                host.ready();
                identifiers[kernel] =
                        host.identify(Admin.CNS_NAMESPACE_IDS, 1).page().toArray(JAVA_BYTE);
                if (kernel == 0) {
                    Command command = new Command();
                    byte[] data = new byte[16];
                    new ReservationRequest(
                                    ReservationRequest.Action.REGISTER, 0, 0, 7, false, ReservationRequest.PERSIST)
                            .writeTo(command, 1, MemorySegment.ofArray(data), 0);
                    host.io.send(command, data).result();
                }
                FakeQueue.Call report = host.io.send(ReservationStatus.command(new Command(), 1, 4096), new byte[4096]);
                assertThat(ReservationStatus.readFrom(report.page()).entries()).hasSize(1);
            }
        }
        assertThat(identifiers[1]).isEqualTo(identifiers[0]);
    }

    private String identity(String reported, String handle, String birthTime) throws IOException {
        Disk disk = new Disk(reported);
        disk.key = new FileKey(handle, birthTime);
        return IdentityFile.firstIdentity(disk, state);
    }
}
