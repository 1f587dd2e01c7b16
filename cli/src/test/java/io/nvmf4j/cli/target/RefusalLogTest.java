package io.nvmf4j.cli.target;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import io.nvmf4j.backends.Backends;
import io.nvmf4j.cli.Cli;
import io.nvmf4j.cli.Running;
import io.nvmf4j.cli.io.StderrLog;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.target.HostKeys;
import io.nvmf4j.target.Listener;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** What the two ends log when the target turns a host away. */
class RefusalLogTest {
    private static final String KEY = "DHHC-1:01:fvE091cndsOmf0aywDNoe2JjM8qjVoealEsrkvdDjJbnSJKS:";
    private static final String OTHER_KEY = "DHHC-1:00:86giaPwR0FBoXlbkV21EevJJlVQPBBzKFASE1uvLPcxrBxf4:";

    private final Cli log = new Cli();
    private Target target;

    @BeforeEach
    void serve() throws IOException {
        StderrLog.configure(log.console().err(), false);
        target = Target.builder()
                .listen(Listener.builder(URI.create("nvme+tcp://127.0.0.1:0"))
                        .subsystems(List.of("open", "keyed"))
                        .build())
                .subsystem(subsystem("open").build())
                .subsystem(subsystem("keyed")
                        .allowHost("db1", HostKeys.builder(KEY).build())
                        .build())
                .subsystem(subsystem("elsewhere").build())
                .maxQueues(4)
                .start();
    }

    @AfterEach
    void stop() throws IOException {
        target.close();
    }

    @Test
    void aWrongNameGetsTheNamesThatExistOnceWithACount() throws IOException {
        for (int i = 0; i < 12; i++) {
            refuse("typo", Options.builder());
        }
        target.close();

        assertThat(lines("refused"))
                .allMatch(line -> line.contains("'typo': correct the host's --nqn. This listener offers open, keyed"))
                .extracting(line -> line.replaceFirst(".*keyed", ""))
                .containsExactly("", " (10 times so far)", " (12 times in all)");
    }

    @Test
    void aSubsystemOnAnotherListenerIsNotCalledMissing() throws Exception {
        refuse("elsewhere", Options.builder());

        await("this listener does not offer elsewhere: connect to one that does");
    }

    @Test
    void aStrangerAndAWrongKeyGetTheirRemedies() throws Exception {
        refuse("keyed", Options.builder().hostNqn("db2"));
        await("does not allow the host 'db2': if it should, add that name with --allow-host");

        refuse("keyed", Options.builder().hostNqn("db1").dhchapSecret(OTHER_KEY));
        await("its key is wrong: its --dhchap-secret must be");
    }

    @Test
    void theLimitOnQueuesIsNamed() throws Exception {
        Options.Builder options = Options.builder().polledQueues(0);
        try (BlockDevice _ = open("open", options);
                BlockDevice _ = open("open", options)) {
            refuse("open", options);
        }

        await("all 4 queues are taken: disconnect a host, connect with a lower --nr-io-queues, or raise max_queues");
    }

    @Test
    void aHostLogsWhyItCannotReconnectOnceWithACount() throws Exception {
        URI listener = target.listeners().getFirst();
        try (BlockDevice _ = open("open", Options.builder().reconnectDelay(Duration.ofMillis(20)))) {
            target.removeListener(listener);
            Running.until(() -> lines("cannot reconnect").stream().anyMatch(line -> line.contains("10 times")));
        }

        assertThat(lines("cannot reconnect")).hasSizeLessThan(8);
    }

    private static Subsystem.Builder subsystem(String nqn) {
        return Subsystem.builder(nqn).namespace(Backends.memory(1 << 20));
    }

    private BlockDevice open(String nqn, Options.Builder options) throws IOException {
        return BlockDevice.open(target.listeners().getFirst().resolve("/" + nqn), options.build());
    }

    private void refuse(String nqn, Options.Builder options) {
        assertThatIOException().isThrownBy(() -> open(nqn, options));
    }

    private void await(String words) throws Exception {
        Running.until(() -> !lines(words).isEmpty());
    }

    private List<String> lines(String words) {
        return log.err().lines().filter(line -> line.contains(words)).toList();
    }
}
