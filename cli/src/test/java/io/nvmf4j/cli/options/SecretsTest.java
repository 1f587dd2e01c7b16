package io.nvmf4j.cli.options;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.backends.Backends;
import io.nvmf4j.cli.Cli;
import io.nvmf4j.cli.host.DiscoveryConf;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.internal.controller.HostSecrets;
import io.nvmf4j.target.HostKeys;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The host commands' secrets. The target logs to the same stream, so every run also checks its log for keys. */
class SecretsTest {
    private static final String KEY = "DHHC-1:01:fvE091cndsOmf0aywDNoe2JjM8qjVoealEsrkvdDjJbnSJKS:";
    private static final String OTHER = "DHHC-1:00:86giaPwR0FBoXlbkV21EevJJlVQPBBzKFASE1uvLPcxrBxf4:";

    @TempDir
    Path directory;

    private Target target;

    @BeforeEach
    void start() throws IOException {
        target = Target.builder()
                .listen(URI.create("nvme+tcp://127.0.0.1:0"))
                .subsystem(Subsystem.builder(Cli.NQN)
                        .namespace(Backends.memory(1 << 20))
                        .allowHost(
                                "me", HostKeys.builder(KEY).controllerKey(OTHER).build())
                        .build())
                .start();
    }

    @AfterEach
    void stop() throws IOException {
        target.close();
    }

    @Test
    void everyHostCommandTakesThem() throws IOException {
        Path key = Files.writeString(directory.resolve("key"), KEY + "\r\n");
        Path other = Files.writeString(directory.resolve("other"), OTHER);
        assertThat(run("discover", "-S", KEY, "-C", OTHER).succeeds().out()).contains(Cli.NQN);
        assertThat(run("info", "--json", "--dhchap-secret", KEY).succeeds().out())
                .contains(Cli.NQN);
        assertThat(run("copy", "-", "--dhchap-secret-file", key, "--dhchap-ctrl-secret-file", other)
                        .succeeds()
                        .data())
                .hasSize(1 << 20);
        run("perf", "--time=0.1", "--warmup=0", "--dhchap-secret=" + KEY, "--dhchap-ctrl-secret=" + OTHER)
                .succeeds();
    }

    @Test
    void aWrongOrMissingKeyIsAFailure() {
        run("info").fails(1, "has no secret", "--dhchap-secret");
        run("info", "-S", OTHER).fails(1, "rejects the secret of the host 'me'");
        run("info", "-S", KEY, "-C", KEY).fails(1, "did not prove");
    }

    @Test
    void mistakesAreBadUsageAndShowNoKey() throws IOException {
        Path twice = Files.writeString(directory.resolve("twice"), KEY + "\n" + OTHER);
        run("info", "-S", KEY.replace("JKS", "JKT")).fails(2, "--dhchap-secret fails its checksum");
        run("info", "-C", OTHER).fails(2, "give the host's secret too");
        run("info", "-S", KEY, "--dhchap-secret-file", twice).fails(2, "choose one");
        run("info", "--dhchap-secret-file", twice).fails(2, "twice", "not one key");
        run("info", "--dhchap-secret-file", KEY).fails(2, "no such file");
        run("info", "--dhchap-secrt", KEY).fails(2, "--dhchap-secrt");
        run("info", "--dhchap-secrt=" + KEY).fails(2, "--dhchap-secrt");
        run("info", "--hostid", KEY).fails(2, "not a UUID");
    }

    @Test
    void aLineOfDiscoveryConfMayHaveThem() throws IOException {
        Path conf = Files.writeString(directory.resolve("conf"), "-t tcp -a 127.0.0.1 --dhchap-secret=" + KEY);
        Options options = DiscoveryConf.read(conf, new HostOptions()).getFirst().options();
        assertThat(HostSecrets.Sources.of(options).host()).isNotNull();
    }

    private Cli run(String command, Object... arguments) {
        run(true, command, arguments);
        return run(false, command, arguments);
    }

    private Cli run(boolean verbose, String command, Object[] arguments) {
        URI uri = (command.equals("discover") ? target.listeners() : target.devices()).getFirst();
        Cli cli = Cli.of(
                Stream.concat(Stream.of(command, uri, "-q", "me", "--verbose=" + verbose), Arrays.stream(arguments))
                        .toArray());
        assertThat(cli.out() + cli.err()).doesNotContain("fvE091", "86giaP");
        return cli;
    }
}
