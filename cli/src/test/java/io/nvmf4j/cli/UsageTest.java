package io.nvmf4j.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.nvmf4j.cli.io.StderrLog;
import io.nvmf4j.cli.options.HostOptions;
import io.nvmf4j.daemon.config.Sizes;
import io.nvmf4j.daemon.text.Json;
import io.nvmf4j.initiator.Options;
import java.io.IOException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.UUID;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import picocli.CommandLine;

class UsageTest {
    @ParameterizedTest
    @CsvSource({
        "4096,4096",
        "4k,4096",
        "4K,4096",
        "4KiB,4096",
        "4kb,4096",
        "1.5G,1610612736",
        "512B,512",
        "2T,2199023255552"
    })
    void sizesAreBinary(String text, long bytes) {
        assertThat(Sizes.parse(text)).isEqualTo(bytes);
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "k", "-1", "1.5", "0.1k", "4x", "8E", "1e3", "4ib"})
    void otherSizesAreRefused(String text) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Sizes.parse(text))
                .withMessageContaining("'" + text + "'");
    }

    @ParameterizedTest
    @ValueSource(strings = {"--version", "-V"})
    void printsTheVersion(String flag) {
        assertThat(Cli.of(flag).succeeds().out()).matches("nvmf4j \\d+\\.\\d+\\.\\d+\\S*\n");
    }

    @Test
    void everyCommandAndOptionHasHelp() {
        Main.commandLine().getSubcommands().forEach((name, command) -> {
            assertThat(Cli.of("--help").succeeds().out()).contains("  " + name + " ");
            assertThat(Cli.of(name, "--help").succeeds().out()).contains("Usage: nvmf4j " + name, "--json");
            assertThat(command.getCommandSpec().args())
                    .allSatisfy(arg ->
                            assertThat(String.join("", arg.description())).endsWith("."));
        });
    }

    @Test
    void noCommandShowsTheUsage() {
        assertThat(Cli.of().fails(2, "Usage: nvmf4j").out()).isEmpty();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            sevre | nvmf4j serve
            serve | BACKEND
            info | no address
            info http://127.0.0.1 | nvme+rdma://
            info -t tcp | --traddr
            info -t fc -a 127.0.0.1 | rdma or tcp
            info -t tcp -a 127.0.0.1:1 | --trsvcid
            info -t tcp -a 127.0.0.1 -s 70000 | 65535
            info -t tcp -a 127.0.0.1 --nsid 0 | --nsid
            info nvme+tcp://127.0.0.1:1 -n other | once
            info nvme+tcp://127.0.0.1:1 --hostid 1-2-3-4-5 | UUID
            info nvme+tcp://127.0.0.1:1 -k soon | seconds
            info nvme+tcp://127.0.0.1:1 --ack-timeout 14 | its unit
            info nvme+tcp://127.0.0.1:1 --ack-timeout 61s | from 8us to 60s
            info nvme+tcp://127.0.0.1:1 -Q 1 | queue size
            perf nvme+tcp://127.0.0.1:1 --rw write | --overwrite
            perf nvme+tcp://127.0.0.1:1 --verify | --overwrite
            perf nvme+tcp://127.0.0.1:1 --rw sideways | randrw
            perf nvme+tcp://127.0.0.1:1 --depth 0 | --depth
            perf nvme+tcp://127.0.0.1:1 --time 0 | --time
            perf nvme+tcp://127.0.0.1:1 --threads 2 | --threads
            perf nvme+tcp://127.0.0.1:1 --api async --threads 1 | --threads
            perf nvme+tcp://127.0.0.1:1 --path-policy any | failover
            copy - nvme+tpc://127.0.0.1:1 | not an NVMe address
            copy - - -t tcp -a 127.0.0.1 | nvme:
            copy - - --offset 4k | --offset
            """)
    void badUsageNamesTheCause(String args, String cause) {
        Cli cli = Cli.of((Object[]) args.split(" ", -1));
        assertThat(cli.status).isEqualTo(2);
        assertThat(cli.err()).containsIgnoringCase(cause).doesNotContain("Exception");
        assertThat(cli.out()).isEmpty();
    }

    @Test
    void aStackTraceNeedsVerbose() {
        assertThat(Cli.of("info").err()).hasLineCount(1);
        assertThat(Cli.of("info", "--verbose").err()).contains("at io.nvmf4j.cli.");
        assertThat(Cli.of("-v", "info").err()).contains("at io.nvmf4j.cli.");
    }

    @Test
    void hostFlagsHaveNvmeCliUnits() {
        UUID id = UUID.randomUUID();
        String args = "-q me -I " + id + " -w 127.0.0.1 -k 7 -c 2 -l -1 --fast_io_fail_tmo=3 -i 4 -Q 64 -T 8 -g -G";
        Options options = CommandLine.populateCommand(new HostOptions(), args.split(" ", -1))
                .applyTo(Options.builder())
                .build();
        assertThat(options)
                .returns("me", Options::hostNqn)
                .returns(id, Options::hostId)
                .returns("127.0.0.1", set -> set.sourceAddress().orElseThrow())
                .returns(Duration.ofSeconds(7), Options::keepAliveTimeout)
                .returns(Duration.ofSeconds(2), Options::reconnectDelay)
                .returns(Options.FOREVER, Options::controllerLossTimeout)
                .returns(Duration.ofSeconds(3), Options::fastIoFailTimeout)
                .returns(4, Options::ioQueues)
                .returns(64, Options::queueSize)
                .returns(8, Options::typeOfService)
                .returns(true, Options::headerDigest)
                .returns(true, Options::dataDigest);
    }

    @Test
    void aLogMessageIsOnePlainLine() {
        Cli cli = new Cli();
        StderrLog.configure(cli.console().err(), false);
        Logger log = System.getLogger("io.nvmf4j.test");
        log.log(Level.DEBUG, "hidden");
        log.log(Level.INFO, "it's {0}");
        log.log(Level.WARNING, "two\nlines", new IOException("why"));
        assertThat(cli.err().lines()).containsExactly("it's {0}", "warning: two\\u000alines: why");
    }

    @Test
    void jsonKeepsTextAsText() throws IOException {
        Cli cli = new Cli();
        String text = "\"}\n\033[2J\u009b\u00e9";
        record Sample(String name, double large) implements Json.Document {}
        Json.print(new Sample(text, 12_345_678.5), cli.console().out());
        assertThat(cli.json()).containsEntry("/name", text).containsEntry("/large", "12345678.5");
        assertThat(cli.out()).matches("[ -~]*\n");
    }
}
