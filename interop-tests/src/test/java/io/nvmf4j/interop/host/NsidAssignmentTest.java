package io.nvmf4j.interop.host;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Backends;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.target.Namespace;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

/** The NSIDs that an embedded target assigns to backends that are added without one. */
class NsidAssignmentTest {
    private final Backend a = Backends.memory(4096);
    private final Backend b = Backends.memory(2 * 4096);
    private final Backend c = Backends.memory(3 * 4096);
    private final Backend d = Backends.memory(4 * 4096);

    @Test
    void aServedBackendKeepsItsNsidAndItsHosts() throws IOException {
        try (Target target = start(a, b, c);
                BlockDevice second = BlockDevice.open(target.devices().get(1))) {
            target.putSubsystem(subsystem(b, c).build());
            assertThat(served(target)).containsExactly("nsid=2 has 2 blocks", "nsid=3 has 3 blocks");

            byte[] block = new byte[4096];
            block[0] = 7;
            second.write(0, block);
            block[0] = 0;
            b.read(0, MemorySegment.ofArray(block));
            assertThat(block[0]).isEqualTo((byte) 7);

            target.putSubsystem(subsystem(c, d, b).build());
            assertThat(served(target))
                    .containsExactly("nsid=2 has 2 blocks", "nsid=3 has 3 blocks", "nsid=4 has 4 blocks");
        }
    }

    @Test
    void anExplicitNsidOverridesTheAssignedOne() throws IOException {
        try (Target target = start(a, b)) {
            target.putSubsystem(
                    subsystem(b).namespace(Namespace.builder(a).nsid(7).build()).build());
            assertThat(served(target)).containsExactly("nsid=2 has 2 blocks", "nsid=7 has 1 blocks");
        }
    }

    @Test
    void theUriOfAnOnlyNamespaceStaysRightWhenAnotherIsAdded() throws IOException {
        try (Target target = start(b)) {
            URI only = target.devices().getFirst();
            target.putSubsystem(subsystem(a, b).build());
            assertThat(describe(only)).isEqualTo("nsid=1 has 2 blocks");
        }
    }

    private static Target start(Backend... backends) throws IOException {
        return Target.builder()
                .listen(URI.create("nvme+tcp://127.0.0.1:0"))
                .subsystem(subsystem(backends).build())
                .start();
    }

    private static Subsystem.Builder subsystem(Backend... backends) {
        Subsystem.Builder builder = Subsystem.builder("nqn.2026-12.org.example:vol");
        List.of(backends).forEach(builder::namespace);
        return builder;
    }

    private static List<String> served(Target target) throws IOException {
        List<String> all = new ArrayList<>();
        for (URI uri : target.devices()) {
            all.add(describe(uri));
        }
        return all;
    }

    private static String describe(URI uri) throws IOException {
        try (BlockDevice device = BlockDevice.open(uri)) {
            return uri.getQuery() + " has " + device.geometry().sizeBytes() / 4096 + " blocks";
        }
    }
}
