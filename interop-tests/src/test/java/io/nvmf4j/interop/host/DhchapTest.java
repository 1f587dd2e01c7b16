package io.nvmf4j.interop.host;

import static io.nvmf4j.interop.host.Fixtures.BLOCK;
import static io.nvmf4j.interop.host.Fixtures.NQN;
import static io.nvmf4j.interop.host.Fixtures.filled;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Backends;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.ConnectFailedException;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.target.HostKeys;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** DH-HMAC-CHAP between our two ends, through their public APIs. */
class DhchapTest {
    private static final String HOST = "nqn.2026-12.org.example:host";
    private static final String KEY = "DHHC-1:01:fvE091cndsOmf0aywDNoe2JjM8qjVoealEsrkvdDjJbnSJKS:";
    private static final String CONTROLLER_KEY = "DHHC-1:00:86giaPwR0FBoXlbkV21EevJJlVQPBBzKFASE1uvLPcxrBxf4:";
    private static final String NEW_KEY =
            "DHHC-1:02:mCKxM3lBP8drE0fkGd6RcEhYCCyHYRs+4xKES4Hgb2JPB/UlqDf6YD30/XlTvDJaaskF7Q==:";

    private final Options.Builder options = Options.builder().hostNqn(HOST).reconnectDelay(Duration.ofMillis(20));
    private Backend disk;
    private Target target;
    private TcpProxy proxy;

    @BeforeEach
    void serve() throws IOException {
        disk = Backends.memory(1 << 20);
        target = Fixtures.serve(Fixtures.LOOPBACK, disk);
        proxy = new TcpProxy(target.listeners().getFirst());
    }

    @AfterEach
    void stop() throws IOException {
        proxy.close();
        target.close();
    }

    /** The lab tests the larger DH groups. */
    @Test
    void everyHashWorksWithAndWithoutAGroup() throws IOException {
        options.dhchapSecret(KEY).dhchapControllerSecret(CONTROLLER_KEY);
        int value = 0;
        for (String group : List.of("null", "ffdhe2048")) {
            for (String hash : List.of("sha256", "sha384", "sha512")) {
                requireKeys(HostKeys.builder(KEY)
                        .controllerKey(CONTROLLER_KEY)
                        .hash(hash)
                        .group(group));
                try (BlockDevice device = open()) {
                    device.write(0, filled(BLOCK, ++value));
                    assertThat(Fixtures.read(device, 0, BLOCK)).containsOnly(value);
                }
            }
        }
    }

    @Test
    void eachMismatchNamesItsCauseAndRemedy() throws IOException {
        options.dhchapSecret(KEY).dhchapControllerSecret(CONTROLLER_KEY);
        assertRefused("does not authenticate", "leave --dhchap-ctrl-secret out");
        requireKeys(HostKeys.builder(KEY));
        assertRefused("rejects the secret", "has a controller key");
        requireKeys(HostKeys.builder(KEY).controllerKey(NEW_KEY));
        assertRefused("did not prove", "Check that --dhchap-ctrl-secret");
        requireKeys(HostKeys.builder(NEW_KEY).controllerKey(CONTROLLER_KEY));
        assertRefused("rejects the secret", HOST, "check that --dhchap-secret");
        assertThatThrownBy(() -> BlockDevice.open(
                        proxy.uri(), Options.builder().hostNqn(HOST).build()))
                .hasMessageContainingAll("has no secret", "give it with --dhchap-secret");
    }

    @Test
    void rotatingAKeyDisturbsNoIo(@TempDir Path directory) throws Exception {
        Path file = Files.writeString(directory.resolve("key"), KEY + "\n");
        requireKeys(HostKeys.builder(file).controllerKey(CONTROLLER_KEY).group("ffdhe2048"));
        options.dhchapSecret(file).dhchapControllerSecret(CONTROLLER_KEY).controllerLossTimeout(Duration.ZERO);
        try (BlockDevice device = open();
                Load load = new Load(device)) {
            load.awaitProgress();
            Files.writeString(file, NEW_KEY);
            requireKeys(HostKeys.builder(file).controllerKey(CONTROLLER_KEY));
            load.awaitProgress();
            device.openQueue(1).close();
            open().close();
            options.dhchapSecret(KEY);
            assertRefused("rejects the secret");
            load.awaitProgress();
        }
    }

    @Test
    void reconnectsAndWaitsForTheFileToHaveTheNewKey(@TempDir Path directory) throws Exception {
        Path file = Files.writeString(directory.resolve("key"), KEY);
        requireKeys(HostKeys.builder(KEY).controllerKey(CONTROLLER_KEY).group("ffdhe2048"));
        options.dhchapSecret(file).dhchapControllerSecret(CONTROLLER_KEY);
        try (BlockDevice device = open();
                Load load = new Load(device)) {
            for (int i = 0; i < 5; i++) {
                proxy.abort();
                load.awaitProgress();
            }
            requireKeys(HostKeys.builder(NEW_KEY).controllerKey(CONTROLLER_KEY));
            proxy.abort();
            Fixtures.until(() -> device.paths().getFirst().detail().contains("rejects the secret"));
            Files.delete(file);
            Fixtures.until(() -> device.paths().getFirst().detail().contains("no such file"));
            Files.writeString(file, NEW_KEY);
            load.awaitProgress();
        }
    }

    @Test
    void keysCompareByValueAndPrintNoSecret() {
        HostKeys keys = HostKeys.builder(NEW_KEY).controllerKey(KEY).build();
        assertThat(keys)
                .isEqualTo(HostKeys.builder(NEW_KEY)
                        .controllerKey(KEY)
                        .hash("hmac(sha384)")
                        .build())
                .isNotEqualTo(
                        HostKeys.builder(NEW_KEY).controllerKey(CONTROLLER_KEY).build())
                .hasToString("mutual, sha384, null");
        assertThatThrownBy(() -> Subsystem.builder(NQN)
                        .allowHost(HOST, keys)
                        .allowAnyHost()
                        .build())
                .hasMessageContaining("choose one");
        assertThatThrownBy(() -> Subsystem.builder(NQN)
                        .allowHost(HOST, keys)
                        .allowHost(HOST, HostKeys.builder(KEY).build()))
                .hasMessageContaining("two sets of keys");
    }

    private void requireKeys(HostKeys.Builder keys) throws IOException {
        target.putSubsystem(Subsystem.builder(NQN)
                .namespace(disk)
                .allowHost(HOST, keys.build())
                .build());
    }

    private BlockDevice open() throws IOException {
        return BlockDevice.open(proxy.uri(), options.build());
    }

    private void assertRefused(String... words) {
        assertThatThrownBy(this::open)
                .isInstanceOf(ConnectFailedException.class)
                .hasMessageContainingAll(words)
                .hasMessageNotContaining("DHHC");
    }
}
