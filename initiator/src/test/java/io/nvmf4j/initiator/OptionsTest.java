package io.nvmf4j.initiator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.nvmf4j.initiator.internal.model.HostIdentity;
import io.nvmf4j.proto.fabrics.Nqn;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class OptionsTest {
    private static final UUID ID = UUID.fromString("11111111-2222-3333-4444-555555555555");

    @TempDir
    Path root;

    @Test
    void takesNvmeClisIdentity() throws IOException {
        write("etc/nvme/hostnqn", "nqn.from-file\n");
        write("etc/nvme/hostid", ID + "\n");
        assertThat(HostIdentity.resolve(null, null, root, "ann")).isEqualTo(new HostIdentity("nqn.from-file", ID));
        assertThat(HostIdentity.resolve("nqn.other", null, root, "ann").id()).isNotEqualTo(ID);
    }

    @Test
    void derivesAStableIdentityForEachUserAndMachine() throws IOException {
        write("etc/nvme/hostid", "not an id");
        write("etc/machine-id", "one");
        HostIdentity ann = HostIdentity.resolve(null, null, root, "ann");
        assertThat(ann.nqn()).isEqualTo(Nqn.ofUuid(ann.id()));
        assertThat(ann.id())
                .as("allow-lists hold it, so no release may change it")
                .hasToString("d56df1df-e7f7-35f7-9544-c39481871766");
        assertThat(HostIdentity.resolve(null, null, root, "ann")).isEqualTo(ann);
        assertThat(HostIdentity.resolve(null, null, root, "bob")).isNotEqualTo(ann);
        write("etc/machine-id", "two");
        assertThat(HostIdentity.resolve(null, null, root, "ann")).isNotEqualTo(ann);
        assertThat(HostIdentity.resolve(null, ID, root, "ann").nqn()).isEqualTo(Nqn.ofUuid(ID));
    }

    @Test
    void isNotChangedByItsBuilders() {
        Options.Builder builder = Options.builder().queueSize(16).hostNqn("nqn.a");
        Options options = builder.build();
        builder.queueSize(32).addPath(URI.create("nvme+tcp://host"));
        Options copy = options.toBuilder().ioQueues(2).build();
        assertThat(List.of(options.queueSize(), options.ioQueues(), copy.queueSize(), copy.ioQueues()))
                .containsExactly(16, 1, 16, 2);
        assertThat(options.paths()).isEmpty();
        assertThat(copy.hostNqn()).isEqualTo("nqn.a");
    }

    @Test
    void refusesValuesOutOfRange() {
        Options.Builder builder = Options.builder();
        assertThatIllegalArgumentException()
                .isThrownBy(() -> builder.queueSize(1))
                .withMessageContaining("from 2 to 4096");
        assertThatIllegalArgumentException().isThrownBy(() -> builder.typeOfService(256));
        assertThat(Options.builder().typeOfService(8).typeOfService(-1).build().typeOfService())
                .isEqualTo(-1);
        assertThatIllegalArgumentException().isThrownBy(() -> builder.commandTimeout(Duration.ZERO));
        assertThatIllegalArgumentException()
                .isThrownBy(() -> builder.controllerLossTimeout(Duration.ofSeconds(-1)))
                .withMessageContaining("FOREVER");
        assertThatIllegalArgumentException().isThrownBy(() -> builder.hostId(new UUID(0, 0)));
    }

    @Test
    void keepsAndChecksTheRdmaSettings() {
        assertThat(Options.defaults().ackTimeout()).isEmpty();
        assertThat(Options.defaults().relaxedOrdering()).isTrue();
        Options.Builder builder =
                Options.builder().ackTimeout(Duration.ofMillis(4)).relaxedOrdering(false);
        Options copy = builder.build().toBuilder().build();
        assertThat(copy.ackTimeout()).contains(Duration.ofMillis(4));
        assertThat(copy.relaxedOrdering()).isFalse();
        for (Duration bad : List.of(Duration.ofNanos(-1), Duration.ZERO, Duration.ofSeconds(61), Options.FOREVER)) {
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> builder.ackTimeout(bad))
                    .withMessageContaining("from 8us to 60s");
        }
    }

    private void write(String name, String content) throws IOException {
        Files.createDirectories(root.resolve(name).getParent());
        Files.writeString(root.resolve(name), content);
    }
}
