package io.nvmf4j.cli.host;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.backends.Backends;
import io.nvmf4j.cli.Cli;
import io.nvmf4j.cli.options.HostOptions;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import picocli.CommandLine;

class DiscoverAndInfoTest {
    @TempDir
    Path directory;

    private Target target;
    private int port;
    private String subsystem;

    @BeforeEach
    void start() throws IOException {
        target = Cli.target(Backends.memory(1 << 20), Backends.memory(3 << 20, 512));
        port = target.listeners().getFirst().getPort();
        subsystem = "nvme+tcp://127.0.0.1:" + port + "/" + Cli.NQN;
    }

    @AfterEach
    void stop() throws IOException {
        target.close();
    }

    @Test
    void discoverTakesEveryFormOfAddress() {
        String listing =
                Cli.of("discover", target.listeners().getFirst()).succeeds().out();
        assertThat(listing.lines()).anyMatch(line -> line.startsWith("subsystem") && line.endsWith(subsystem));
        assertThat(Cli.of("discover", "-t", "tcp", "-a", "localhost", "-s", port)
                        .succeeds()
                        .out())
                .isEqualTo(listing);
        assertThat(Cli.of("discover", "trtype:TCP adrfam:IPv4 traddr:127.0.0.1 trsvcid:" + port)
                        .succeeds()
                        .out())
                .isEqualTo(listing);
    }

    @Test
    void discoverPrintsNvmeCliNames() {
        assertThat(Cli.of("discover", target.listeners().getFirst(), "--json")
                        .succeeds()
                        .out())
                .contains("\"trtype\":\"tcp\",\"adrfam\":\"ipv4\",\"subtype\":\"nvme subsystem\"")
                .contains("\"trsvcid\":\"" + port + "\",\"subnqn\":\"" + Cli.NQN + "\"", subsystem);
    }

    @Test
    void discoverAsksEveryServiceInTheFileEvenIfOneFails() throws IOException {
        try (Socket deaf = new Socket()) {
            deaf.bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
            Path conf =
                    Files.writeString(directory.resolve("discovery.conf"), """
                    # A comment

                    -t tcp -a 127.0.0.1 -s %d
                    --transport=fc --traddr=nn-0x1:pn-0x2
                    -t tcp -a 127.0.0.1 -s %2$d --tls_key=hush
                    --transport=tcp --traddr=127.0.0.1 --trsvcid=%2$d --persistent  # ours
                    """.formatted(deaf.getLocalPort(), port));
            Cli cli = Cli.of("discover", "--discovery-conf", conf)
                    .fails(1, ":" + deaf.getLocalPort(), ":4: skipped", ":5: skipped", ":6: ignoring --persistent");
            assertThat(cli.out()).containsOnlyOnce(subsystem);
            assertThat(cli.err()).doesNotContain("hush");
        }
    }

    @Test
    void aLineOverridesTheCommandLineAndHasNvmeCliPorts() throws IOException {
        Path conf = Files.writeString(directory.resolve("conf"), "-t tcp -a 127.0.0.1 -q mine\n-t rdma -a ::1\n");
        HostOptions defaults = CommandLine.populateCommand(new HostOptions(), "-q", "general");
        assertThat(DiscoveryConf.read(conf, defaults))
                .map(service -> service.uri() + " " + service.options().hostNqn())
                .containsExactly("nvme+tcp://127.0.0.1:8009 mine", "nvme+rdma://[::1]:4420 general");
    }

    @Test
    void aUselessFileIsBadConfiguration() throws IOException {
        Path conf = directory.resolve("conf");
        Cli.of("discover", "--discovery-conf", conf).fails(2, "no such file");
        Cli.of("discover", "--discovery-conf", "/dev/zero").fails(2, "larger than 1 MiB");
        Cli.of("discover", "--discovery-conf", Files.writeString(conf, "# none\n"))
                .fails(2, "lists no");
        Cli.of("discover", "--discovery-conf", Files.writeString(conf, "\n-t tcp\n"))
                .fails(2, "conf:2: ", "--traddr");
    }

    @Test
    void infoDescribesEveryNamespace() {
        assertThat(Cli.of("info", subsystem).succeeds().out())
                .contains(Cli.NQN, "1 MiB (256 blocks of 4096 bytes)", "3 MiB (6144 blocks of 512 bytes)", "UUID");
    }

    @Test
    void infoDescribesTheNamespaceThatIsNamed() {
        Cli cli = Cli.of(
                "info", "-t", "tcp", "-a", "127.0.0.1", "-s", port, "-n", Cli.NQN, "--nsid", 2, "-g", "-G", "--json");
        assertThat(cli.succeeds().json())
                .containsEntry("/subnqn", Cli.NQN)
                .containsEntry("/mn", "nvmf4j")
                .containsEntry("/namespaces/0/nsid", "2")
                .containsEntry("/namespaces/0/nsze", "6144")
                .containsEntry("/namespaces/0/block_size", "512")
                .doesNotContainKey("/namespaces/1/nsid");
    }

    @Test
    void anUnknownSubsystemIsAFailure() {
        assertThat(Cli.of("info", subsystem + "2").fails(1, Cli.NQN + "2").out())
                .isEmpty();
    }
}
