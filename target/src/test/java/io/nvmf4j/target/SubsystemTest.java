package io.nvmf4j.target;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Backends;
import io.nvmf4j.proto.admin.NamespaceIds;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.URI;
import java.util.UUID;
import org.junit.jupiter.api.Test;

class SubsystemTest {
    private static final String NQN = "nqn.2026-12.org.example:vol";

    private record Named(String identity, long sizeBytes, int blockSize) implements Backend {
        @Override
        public void read(long offsetBytes, MemorySegment into) {}

        @Override
        public void write(long offsetBytes, MemorySegment from) {}

        @Override
        public void flush() {}
    }

    /** Hosts know their disks by these values, so they must hold in every release. */
    @Test
    void derivedIdentifiersNeverChange() {
        Subsystem subsystem =
                Subsystem.builder(NQN).namespace(new Named("disk", 4096, 512)).build();
        assertThat(subsystem.spec.serial()).isEqualTo("488082ba3a60b35a226a");
        assertThat(subsystem.spec.namespaces().getFirst().ids())
                .isEqualTo(new NamespaceIds(
                        UUID.fromString("4ec0b86e-b4dc-89f7-8d66-c4f087788a2d"),
                        UUID.fromString("2927fc22-84b1-8344-86c6-a25148135436"),
                        0));
    }

    @Test
    void aBackendThatNoHostCouldUseIsRefused() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Subsystem.builder(NQN).namespace(new Named("disk", 5200, 520)))
                .withMessageContaining("not 520");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Subsystem.builder(NQN).namespace(new Named("disk", 1000, 512)))
                .withMessageContaining("whole blocks of 512 bytes, not 1000");
    }

    @Test
    void twoNamespacesWithOneUuidAreRefusedByName() {
        UUID uuid = new UUID(1, 2);
        Subsystem subsystem = Subsystem.builder(NQN)
                .namespace(
                        Namespace.builder(new Named("a", 512, 512)).uuid(uuid).build())
                .namespace(Namespace.builder(new Named("b", 512, 512))
                        .uuid(uuid)
                        .nsid(7)
                        .build())
                .build();
        assertThatIllegalArgumentException()
                .isThrownBy(Target.builder().subsystem(subsystem)::start)
                .withMessageContainingAll("namespace 1 of", "namespace 7 of", uuid.toString());
    }

    @Test
    void beyondLoopbackHostsMustBeNamed() throws IOException {
        Target.Builder builder = Target.builder()
                .listen(URI.create("nvme+tcp://0.0.0.0:0"))
                .subsystem(
                        Subsystem.builder(NQN).namespace(Backends.memory(4096)).build());
        assertThatIllegalArgumentException()
                .isThrownBy(builder::start)
                .withMessageContaining("must say who may connect");
    }
}
