package io.nvmf4j.cli.target;

import static io.nvmf4j.cli.Running.LISTENER;
import static io.nvmf4j.cli.Running.namespace;
import static io.nvmf4j.cli.Running.subsystem;
import static io.nvmf4j.cli.Running.until;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.cli.Cli;
import io.nvmf4j.cli.Running;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.daemon.control.ControlClient;
import io.nvmf4j.daemon.control.ControlServer;
import io.nvmf4j.initiator.BlockDevice;
import java.io.IOException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What an operator sees of a running target, and the socket that shows it. */
class StatusTest {
    private static final String AWKWARD = "second \"host\" \\ {é}";

    @TempDir
    Path directory;

    private Running target;

    @BeforeEach
    void start() throws Exception {
        target = new Running(directory)
                .write(LISTENER, subsystem("vol"), namespace(1, "mem:1M"), subsystem("shut", "allow_hosts = []"))
                .start();
    }

    @AfterEach
    void stop() throws IOException {
        target.close();
        assertThat(directory).isDirectoryNotContaining("glob:**.sock");
    }

    @Test
    void twoHostsReadAndStatusAndMetricsSayExactlyThat() throws Exception {
        String uri = target.listener() + "/vol";
        BlockDevice first = target.open(uri, "first");
        BlockDevice second = target.open(uri, AWKWARD);
        for (int i = 0; i < 300; i++) {
            (i < 100 ? first : second).read(0, new byte[4096]);
        }
        first.close();

        Cli status = target.status();
        assertThat(status.json())
                .containsAllEntriesOf(Map.of(
                        "/health", "ok",
                        "/hosts/0/hostnqn", "first",
                        "/hosts/0/reads", "100",
                        "/hosts/1/hostnqn", AWKWARD,
                        "/hosts/1/reads", "200",
                        "/hosts/1/controllers/0/address", "127.0.0.1",
                        "/namespaces/0/read_bytes", "1228800",
                        "/listeners/0/reads", "300",
                        "/departures/0/hostnqn", "first",
                        "/departures/0/cause", "shutdown"));
        assertThat(status.number("/namespaces/0/overall_latency_us/mean")).isPositive();
        assertThat(target.run("status").succeeds().out())
                .containsPattern("(?m)^first +vol +- .* 100 +0 +0$")
                .containsPattern("(?m) shutdown$");

        String metrics = target.scrape();
        assertThat(metrics)
                .contains(
                        "nvmf4j_host_commands_total{host=\"first\",op=\"read\",subsystem=\"vol\"} 100.0",
                        "{host=\"second \\\"host\\\" \\\\ {é}\",op=\"read\",subsystem=\"vol\"} 200.0",
                        "nvmf4j_host_departures_total{cause=\"shutdown\",host=\"first\",subsystem=\"vol\"} 1.0",
                        "nvmf4j_namespace_latency_seconds_bucket{nsid=\"1\",subsystem=\"vol\",le=\"+Inf\"}");
        Process promtool = new ProcessBuilder("../scripts/promtool", "check", "metrics")
                .redirectInput(
                        Files.writeString(directory.resolve("metrics"), metrics).toFile())
                .redirectErrorStream(true)
                .start();
        String complaints = new String(promtool.getInputStream().readAllBytes(), UTF_8);
        assertThat(promtool.waitFor()).as(complaints).isZero();
    }

    @Test
    void eachReactorShowsItsQueuesAndLoadAndIsNotWokenForIt() throws Exception {
        target.open(target.listener() + "/vol", "host").read(0, new byte[4096]);
        until(() -> target.status().number("/reactors/1/load/sleeping") == 1);

        Cli before = target.status();
        assertThat(before.json())
                .containsAllEntriesOf(Map.of(
                        "/reactors/0/name", "control",
                        "/reactors/0/queues", "1",
                        "/reactors/1/name", "0",
                        "/reactors/1/queues", "1",
                        "/reactors/1/rdma/polls", "0",
                        "/rdma/polls", "0"));
        assertThat(before.number("/reactors/1/seconds/working")).isPositive();
        // A timer may wake the reactor now and then, but each request would do so every time.
        until(() -> {
            Cli first = target.status();
            Cli second = target.status();
            return second.number("/reactors/1/seconds/working") == first.number("/reactors/1/seconds/working")
                    && second.number("/reactors/1/seconds/sleeping") > first.number("/reactors/1/seconds/sleeping");
        });
        assertThat(target.run("status").succeeds().out())
                .containsPattern("(?m)^0 +\\S+ +\\S+ +1 .*\\d% +[\\d.]+% +[\\d.]+%$")
                .doesNotContain("RDMA");
        assertThat(target.scrape())
                .contains(
                        "nvmf4j_reactor_queues{reactor=\"0\"} 1.0",
                        "nvmf4j_reactor_seconds_total{activity=\"working\",reactor=\"control\"}");
    }

    @Test
    void theQueueBudgetShowsWhatHostsHaveTaken() throws Exception {
        assertThat(target.status().number("/queue_budgets/0/taken")).isZero();
        target.open(target.listener() + "/vol", "host");

        Cli status = target.status();
        long taken = (long) status.number("/queue_budgets/0/taken");
        long limit = (long) status.number("/queue_budgets/0/limit");
        assertThat(taken).isBetween(2L, limit - 1);
        assertThat(status.json()).containsEntry("/queue_budgets/0/transport", "tcp");
        assertThat(target.run("status").succeeds().out()).containsPattern("(?m)^tcp +" + taken + " +" + limit + "$");
        assertThat(target.scrape())
                .contains(
                        "nvmf4j_queue_budget_taken{device=\"\",transport=\"tcp\"} " + taken + ".0",
                        "nvmf4j_queue_budget_limit{device=\"\",transport=\"tcp\"} " + limit + ".0");
    }

    @Test
    void watchingShowsRatesUnderLoad() throws Exception {
        BlockDevice device = target.open(target.listener() + "/vol", "host");
        Cli watch = new Cli();
        watch.environment.putAll(target.server.environment);
        CompletableFuture<Cli> watching = Futures.background(() -> watch.run("status", "--json", "--watch", "0.1"));
        until(() -> {
            device.read(0, new byte[4096]);
            return watch.out().lines().count() >= 3;
        });
        watch.stop.request();
        assertThat(watching.join().succeeds().out())
                .containsPattern("\"iops\":[1-9]\\d*,\"bytes_per_second\":[1-9]\\d*,\"latency_us\":\\{\"mean\"");
    }

    @Test
    void threeRefusalsGiveThreeMessages() throws Exception {
        String listener = target.listener();
        target.run("info", listener + "/typo").fails(1, "no subsystem", "typo");
        target.run("info", listener + "/shut", "-q", "stranger").fails(1, "stranger", "allow");
        assertThat(target.status().json().get("/listeners/0/last_refusal")).contains("'stranger'");
        target.close();
        target.run("info", listener + "/vol").fails(1, "refused", listener.replace("nvme+tcp://", ""));
    }

    @Test
    void anIdleTargetHoldsNoCoreAndNoHugePages() throws Exception {
        target.open(target.listener() + "/vol", "host").read(0, new byte[4096]);
        // A thread that spins is never found waiting in the kernel.
        until(() -> {
            try (Stream<Path> tasks = Files.list(Path.of("/proc/self/task"))) {
                return tasks.map(StatusTest::stateOfTargetThread)
                        .filter(state -> !state.isEmpty())
                        .distinct()
                        .toList()
                        .equals(List.of("S"));
            }
        });
        assertThat(Path.of("/proc/self/status")).content().containsPattern("HugetlbPages:\\s+0 kB");
    }

    @Test
    void theSocketIsItsOwnersAloneAndTargetsDoNotCollide() throws Exception {
        Path socket = directory.resolve(ProcessHandle.current().pid() + ".sock");
        assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(socket)))
                .isEqualTo("rw-------");
        target.run("serve", "--config", target.file, "--state-dir", directory, "--control", socket)
                .fails(1, "another target is using it");
        target.run("serve", "--config", target.file, "--state-dir", directory, "--control", target.file)
                .fails(1, "not a socket");
        assertThat(target.file).isNotEmptyFile();
        try (Running _ = new Running(directory).start()) {
            target.run("status").fails(2, "several targets", socket.toString());
            target.run("status", "--control", socket).succeeds();
        }
    }

    @Test
    void theSocketOfAKilledTargetIsReplaced() throws Exception {
        Path stale = directory.resolve("stale");
        try (ServerSocketChannel channel = ServerSocketChannel.open(StandardProtocolFamily.UNIX)) {
            channel.bind(UnixDomainSocketAddress.of(stale));
        }
        target.run("status", "--control", stale).fails(1, "cannot reach a target");
        try (ControlServer _ = ControlServer.bind(stale)) {
            assertThat(ControlClient.isAlive(stale)).isTrue();
        }
    }

    private static String stateOfTargetThread(Path task) {
        try {
            String stat = Files.readString(task.resolve("stat"));
            return stat.contains("(nvmf4j-target")
                    ? stat.substring(stat.indexOf(") ") + 2).substring(0, 1)
                    : "";
        } catch (IOException ended) {
            return "";
        }
    }
}
