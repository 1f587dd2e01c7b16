package io.nvmf4j.interop.faults;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Backends;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.ConnectFailedException;
import io.nvmf4j.initiator.ControllerInfo;
import io.nvmf4j.initiator.Discovery;
import io.nvmf4j.initiator.NamespaceInfo;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Checks the isolation between hosts, and between disks, that share one target. */
class IsolationTest {
    private static final int SIZE_BYTES = 1 << 20;

    @TempDir
    Path directory;

    @Test
    void aReadNeverReturnsAnotherHostsDataFromTheSharedBufferPool() throws IOException {
        Subsystem theirs = Subsystem.builder("nqn.theirs")
                .namespace(Backends.memory(SIZE_BYTES))
                .allowHost("nqn.owner")
                .build();
        Subsystem empty = Subsystem.builder("nqn.empty")
                .namespace(file("sparse"))
                .namespace(Backends.memory(SIZE_BYTES))
                .namespace(Backends.nullDevice(SIZE_BYTES))
                .build();
        byte[] secret = new byte[SIZE_BYTES];
        Arrays.fill(secret, (byte) 'S');

        try (Target target = serve(theirs, empty);
                BlockDevice owner = open(target, "nqn.theirs", "nqn.owner")) {
            for (int nsid = 1; nsid <= 3; nsid++) {
                try (BlockDevice other = open(target, "nqn.empty?nsid=" + nsid, "nqn.other")) {
                    owner.write(0, secret);
                    byte[] seen = secret.clone();
                    other.read(0, seen);
                    assertThat(Arrays.mismatch(seen, new byte[SIZE_BYTES])).isEqualTo(-1);
                }
            }
            assertThatThrownBy(() -> open(target, "nqn.theirs", "nqn.other")).hasMessageContaining("not allowed");
        }
    }

    @Test
    void derivedIdentifiersAreNotZeroSurviveARestartAndDifferBetweenDisks() throws IOException {
        List<String> first = identifiers("one");

        assertThat(first).allMatch(text -> text.matches(".*[1-9a-fA-F].*"));
        assertThat(identifiers("one")).isEqualTo(first);
        assertThat(identifiers("other").subList(0, 2)).doesNotContainAnyElementsOf(first);
    }

    @Test
    void controllerIdsStayInTheirRangeAndAHostPastItIsRefused() throws IOException {
        try (Target target = serve(Subsystem.builder("nqn.one")
                .namespace(Backends.memory(SIZE_BYTES))
                .controllerIds(700, 700)
                .build())) {
            URI uri = target.devices().getFirst();
            try (BlockDevice holder = BlockDevice.open(uri)) {
                assertThatThrownBy(() -> BlockDevice.open(uri))
                        .isInstanceOf(ConnectFailedException.class)
                        .hasMessageMatching("(?i).*busy.*");
                holder.flush();
            }
            target.putSubsystem(Subsystem.builder("nqn.two")
                    .namespace(Backends.memory(SIZE_BYTES))
                    .controllerIds(800, 810)
                    .build());
            assertThat(Discovery.describe(uri.resolve("nqn.two")).controllerId())
                    .isBetween(800, 810);
        }
    }

    /** Starts a target on the file, and returns the UUID, the NGUID and the serial number that it reports. */
    private List<String> identifiers(String fileName) throws IOException {
        try (Target target =
                serve(Subsystem.builder("nqn.ids").namespace(file(fileName)).build())) {
            ControllerInfo controller = Discovery.describe(target.devices().getFirst());
            NamespaceInfo namespace = controller.namespaces().getFirst();
            return List.of(
                    namespace.uuid().orElseThrow().toString(), namespace.nguid().orElseThrow(), controller.serial());
        }
    }

    private Backend file(String name) throws IOException {
        return Backends.file(directory.resolve(name)).createWithSize(SIZE_BYTES).open();
    }

    /** One reactor, so that all hosts share one pool. */
    private static Target serve(Subsystem... subsystems) throws IOException {
        Target.Builder builder =
                Target.builder().listen(URI.create("nvme+tcp://127.0.0.1:0")).reactors(1);
        Arrays.stream(subsystems).forEach(builder::subsystem);
        return builder.start();
    }

    private static BlockDevice open(Target target, String name, String hostNqn) throws IOException {
        return BlockDevice.open(
                target.listeners().getFirst() + "/" + name,
                Options.builder().hostNqn(hostNqn).build());
    }
}
