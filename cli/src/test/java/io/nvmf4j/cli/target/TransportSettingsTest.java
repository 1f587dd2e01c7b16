package io.nvmf4j.cli.target;

import static io.nvmf4j.cli.Running.LISTENER;
import static io.nvmf4j.cli.Running.namespace;
import static io.nvmf4j.cli.Running.subsystem;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.cli.Cli;
import io.nvmf4j.cli.Running;
import io.nvmf4j.daemon.config.Config;
import io.nvmf4j.daemon.config.ConfigFile;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.target.internal.spec.TransportSpec;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The settings that go to the transports, in the file and as flags. */
class TransportSettingsTest {
    private static final String RDMA = "[[listener]]\naddress = 'nvme+rdma://127.0.0.1'\n";
    private static final String VOLUME = subsystem("vol") + namespace(1, "mem:1M");

    @TempDir
    Path directory;

    private Path file(String text) throws IOException {
        return Files.writeString(directory.resolve("file.toml"), text);
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 32 << 10})
    void hostsSeeAndUseTheInCapsuleSizeOnTcp(int bytes) throws Exception {
        try (Running target = new Running(directory)) {
            target.write("[target]\nin_capsule_data_size = " + bytes + "\n", LISTENER, VOLUME);
            String uri = target.start().listener() + "/vol";
            assertThat(target.run("info", uri, "--json").json()).containsEntry("/in_capsule_bytes", "" + bytes);
            BlockDevice device = target.open(uri, "host");
            for (int length : new int[] {4 << 10, 32 << 10, 36 << 10}) {
                byte[] data = Cli.random(length);
                byte[] back = new byte[length];
                device.write(length, data);
                device.read(length, back);
                assertThat(back).isEqualTo(data);
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"4ms", "4 MS", "4000us", "4000 µs", "0.004s"})
    void theFileHoldsEachSetting(String timeout) throws IOException {
        String text = "[target]\nin_capsule_data_size = '16k'\nrelaxed_ordering = false\nshared_receive_queues = 'no'\n"
                + RDMA + "tos = 0x6a\nack_timeout = '" + timeout + "'\n";
        Config config = ConfigFile.read(file(text)).config().orElseThrow();

        assertThat(config.settings().transport().spec()).isEqualTo(new TransportSpec(16 << 10, false, false));
        assertThat(config.listeners().getFirst().typeOfService()).contains(106);
        assertThat(config.listeners().getFirst().ackTimeout()).contains(Duration.ofMillis(4));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            in_capsule_data_size = 512   |                     | a multiple of 4096 up to 32768 bytes, not 512
            in_capsule_data_size = '4G'  |                     | not 4294967296
            relaxed_ordering = 'perhaps' |                     | must be true or false
                                         | tos = 256           | from 0 to 255, not 256
                                         | tos = -1            | from 0 to 255, not -1
                                         | ack_timeout = 14    | give a number and its unit
                                         | ack_timeout = '0ms' | from 8us to 60s
            """)
    void badValuesAreRefusedWithTheRemedy(String forTarget, String forListener, String message) throws IOException {
        String text = forTarget != null ? "[target]\n" + forTarget + "\n" + RDMA : RDMA + forListener;
        Cli.of("config", "check", file(text)).fails(2, message);
    }

    @Test
    void anAcknowledgementTimeoutIsRefusedOnTcp() throws IOException {
        Cli.of("config", "check", file(LISTENER + "ack_timeout = '4ms'")).fails(2, "only an RDMA listener");
        Cli.of("serve", "mem:1M", "--ack-timeout", "4ms").fails(2, "--ack-timeout is for RDMA");
    }

    @Test
    void flagsAreCheckedAndApplied() throws Exception {
        Cli.of("serve", "mem:1M", "--tos", "256").fails(2, "type of service", "0 to 255");
        Cli.of("serve", "mem:1M", "--tos=-1").fails(2, "type of service", "0 to 255");
        Cli.of("serve", "mem:1M", "--in-capsule-data-size", "1k").fails(2, "a multiple of 4096");
        try (Running target = new Running(directory)) {
            target.start(
                    Running.resize(directory.resolve("disk"), 1 << 20),
                    "--listen=nvme+tcp://127.0.0.1:0",
                    "--nqn=vol",
                    "--tos=106",
                    "--in-capsule-data-size=8k");
            assertThat(target.run("info", target.listener() + "/vol", "--json").json())
                    .containsEntry("/in_capsule_bytes", "8192");
        }
    }

    @Test
    void aReloadChangesNoneOfThem() throws Exception {
        try (Running target = new Running(directory)) {
            target.write(LISTENER, VOLUME).start();

            target.reload(LISTENER, "tos = 106\n", VOLUME).fails(2, "cannot change tos from unset to 106", "restart");
            Cli reload = target.reload("[target]\nin_capsule_data_size = 0\n", LISTENER, VOLUME)
                    .succeeds();
            assertThat(reload.out() + reload.err()).contains("only a restart changes in_capsule_data_size");
        }
    }
}
