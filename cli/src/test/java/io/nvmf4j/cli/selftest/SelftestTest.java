package io.nvmf4j.cli.selftest;

import static io.nvmf4j.cli.Running.until;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import com.fasterxml.jackson.jr.ob.JSON;
import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Backends;
import io.nvmf4j.backends.memory.MemoryBackend;
import io.nvmf4j.backends.testkit.ArrayBackend;
import io.nvmf4j.cli.Cli;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.target.HostKeys;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.LocalDateTime;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SelftestTest {
    private static final String KEY = "DHHC-1:01:fvE091cndsOmf0aywDNoe2JjM8qjVoealEsrkvdDjJbnSJKS:";

    @TempDir
    Path directory;

    private final Cli cli = new Cli();
    private volatile Target target;

    @AfterEach
    void stop() throws IOException {
        if (target != null) {
            target.close();
        }
    }

    private static Subsystem.Builder with(Backend backend) {
        return Subsystem.builder(Cli.NQN).namespace(backend).maxIoQueues(4);
    }

    private URI serve(Subsystem.Builder subsystem) throws IOException {
        target = Target.builder()
                .listen(URI.create("nvme+tcp://127.0.0.1:0"))
                .subsystem(subsystem.build())
                .start();
        return target.devices().getFirst();
    }

    private Path file() {
        return directory.resolve("report.json");
    }

    private Cli selftest(URI uri, String... flags) {
        Stream<Object> always = Stream.of("selftest", uri, "--overwrite", "--time", "0.2", "--report", file());
        return cli.run(Stream.concat(always, Stream.of(flags)).toArray());
    }

    private Map<String, Object> report() throws IOException {
        return JSON.std.mapFrom(Files.readString(file()));
    }

    /** Each step of the report's file, as its result and detail. */
    private Map<Object, String> steps() throws IOException {
        Map<Object, String> steps = new LinkedHashMap<>();
        for (Object each : (List<?>) report().get("steps")) {
            Map<?, ?> step = (Map<?, ?>) each;
            steps.put(step.get("name"), step.get("result") + ": " + step.get("detail"));
        }
        return steps;
    }

    @Test
    void aHealthyTargetPassesEveryStepAndTheReportHoldsNoKey() throws IOException {
        URI uri = serve(with(new ArrayBackend(4 << 20, 512))
                .model("a \"model\" \\")
                .firmware("fw 7")
                .allowHost("me", HostKeys.builder(KEY).group("null").build()));

        selftest(uri, "--json", "-q", "me", "-S", KEY).succeeds();

        assertThat(steps().values()).allMatch(step -> step.startsWith("passed: "));
        assertThat(steps())
                .containsKeys(
                        "verify 512 B, depth 1",
                        "verify 3.5 KiB, depth 32",
                        "verify 4.5 KiB, depth 32",
                        "verify 1 MiB + 512 B, depth 3",
                        "verify 4 KiB, depth 64, blocking",
                        "verify 8 KiB, depth 8, 2 queues",
                        "measure randwrite 4 KiB, depth 128");
        assertThat(steps().get("verify 8 KiB, depth 4, 64 queues, async")).contains("on the 4 of these queues");
        assertThat(steps().values()).noneMatch(step -> step.contains(" 0 reads"));
        long drops = Long.parseLong(steps().get("reconnect under load").replaceFirst("passed: (\\d+) .*", "$1"));
        assertThat(target.status().hosts().getFirst().departures().entrySet().stream()
                        .filter(departure -> !departure.getKey().equals("shutdown"))
                        .mapToLong(Map.Entry::getValue)
                        .sum())
                .isEqualTo(drops)
                .isGreaterThanOrEqualTo(2);
        assertThat(cli.json())
                .containsAllEntriesOf(Map.of(
                        "/ok", "true",
                        "/target/model", "a \"model\" \\",
                        "/target/firmware", "fw 7",
                        "/versions/kernel", System.getProperty("os.version"),
                        "/route/interface", "lo",
                        "/device", "null"));
        assertThat(cli.number("/steps/" + (steps().size() - 1) + "/measurement/iops"))
                .isPositive();
        assertThat(report()).isEqualTo(JSON.std.mapFrom(cli.out()));
        assertThat(file()).content().contains("addresses and NQNs", WorkloadSteps.ON_PURPOSE);
        assertThat(Files.readString(file()) + cli.err()).doesNotContain(KEY.substring(10, 30));
        assertThat(cli.err()).contains("open and close", "result  passed").doesNotContain(WorkloadSteps.ON_PURPOSE);
    }

    @Test
    void withoutOverwriteItNamesTheDiskAndLeavesItAlone() throws IOException {
        ArrayBackend disk = new ArrayBackend(1 << 20, 4096);
        URI uri = serve(with(disk).serial("PRECIOUS"));
        cli.run("selftest", target.listeners().getFirst(), "--report", directory)
                .fails(2, "destroys", uri.toString(), "1 MiB", "PRECIOUS", "--overwrite");
        assertThat(disk.blocksWritten().cardinality()).isZero();
        assertThat(directory).isEmptyDirectory();
    }

    @Test
    void anExistingFileIsNeverReplaced() throws IOException {
        ArrayBackend disk = new ArrayBackend(1 << 20, 4096);
        URI uri = serve(with(disk));
        Files.writeString(file(), "mine");
        selftest(uri).fails(2, "exists");
        Cli.of("selftest", uri, "--overwrite", "--report", directory.resolve("no/such"))
                .fails(2, "--report");
        assertThat(file()).hasContent("mine");
        assertThat(disk.blocksWritten().cardinality()).isZero();

        LocalDateTime now = LocalDateTime.of(2027, 1, 2, 3, 4, 5);
        try (ReportFile first = ReportFile.create(directory, now);
                ReportFile second = ReportFile.create(directory, now)) {
            assertThat(first.path).hasFileName("nvmf4j-selftest-20270102-030405.json");
            assertThat(second.path).hasFileName("nvmf4j-selftest-20270102-030405-2.json");
        }
    }

    @Test
    void misplacedDataFailsItsStepsAndTheOthersGoOn() throws IOException {
        URI uri = serve(with(new ArrayBackend(4 << 20, 4096) {
            @Override
            public void read(long offsetBytes, MemorySegment into) throws IOException {
                super.read(offsetBytes, into);
                if (into.byteSize() > 128 << 10) {
                    MemorySegment.copy(into, 0, into, 64 << 10, 4096);
                }
            }
        }));

        assertThat(selftest(uri).status).isOne();

        assertThat(steps().get("verify 32 KiB, depth 32")).startsWith("passed");
        assertThat(steps().get("verify 1 MiB, depth 1")).startsWith("failed").contains("misplaced data");
        assertThat(steps().values())
                .filteredOn(step -> step.startsWith("failed"))
                .hasSize(3);
        assertThat(steps().values()).contains("skipped: 3 steps like it failed");
        assertThat(steps().get("open and close")).startsWith("passed");
        assertThat(report()).containsEntry("ok", false).containsEntry("result", "failed");
        assertThat(file()).content().contains("at io.nvmf4j.cli.perf.");
        assertThat(cli.out()).contains("misplaced data", "result  FAILED");
    }

    @Test
    void staleDataFails() throws IOException {
        URI uri = serve(with(new ArrayBackend(1 << 20, 4096) {
            // Drops each write over data of the same run.
            @Override
            public void write(long offsetBytes, MemorySegment from) throws IOException {
                MemorySegment old = MemorySegment.ofArray(new byte[4096]);
                read(offsetBytes, old);
                if (old.get(JAVA_INT_UNALIGNED, 12) != from.get(JAVA_INT_UNALIGNED, 12)) {
                    super.write(offsetBytes, from);
                }
            }
        }));
        assertThat(selftest(uri).status).isOne();
        assertThat(steps().get("open and close"))
                .startsWith("failed: connection 3 ")
                .endsWith("stale data, of pass 1 in place of pass 2");
    }

    @Test
    void dataThatIsLostWithAConnectionFails() throws IOException {
        URI uri = serve(with(new ArrayBackend(1 << 20, 4096) {
            @Override
            public void read(long offsetBytes, MemorySegment into) throws IOException {
                super.read(offsetBytes, into);
                if (target.status().departures().stream()
                        .anyMatch(departure -> !departure.cause().equals("shutdown"))) {
                    into.fill((byte) 0);
                }
            }
        }));
        SelftestStep reconnect = plan(uri, LockedMemory.UNLIMITED).stream()
                .filter(step -> step.name().equals("reconnect under load"))
                .findFirst()
                .orElseThrow();
        assertThatIOException().isThrownBy(() -> run(reconnect)).withMessageContaining("it has zeroes");
    }

    @Test
    void oneBlockAndOneQueueAreEnough() throws IOException {
        selftest(serve(with(Backends.memory(4096)).maxIoQueues(1))).succeeds();
        assertThat(steps())
                .containsEntry("verify 1 MiB", "skipped: the namespace is smaller")
                .hasEntrySatisfying(
                        "verify on several polled queues",
                        step -> assertThat(step).startsWith("skipped: it needs 4 I/O queues and got 1"))
                .hasEntrySatisfying(
                        "verify 4 KiB, depth 1", step -> assertThat(step).startsWith("passed"))
                .hasEntrySatisfying(
                        "reconnect under load", step -> assertThat(step).startsWith("passed"));
    }

    @Test
    void aReadOnlyNamespaceIsOnlyReadAndTheResultSaysSo() throws IOException {
        selftest(serve(with(new MemoryBackend(1 << 20, 4096, true)))).succeeds();
        assertThat(steps())
                .containsEntry("read 1 MiB, depth 1", "passed: the data is not checked")
                .containsEntry("reconnect under load", "skipped: the namespace is read-only");
        assertThat(cli.out()).contains("no write was tried").doesNotContain("verify", "randwrite");
    }

    @Test
    void theStepsFitTheMemlockLimit() throws IOException {
        URI uri = serve(with(Backends.nullDevice(1L << 30)).maxIoQueues(128));
        assertThat(plan(uri, 8 << 20))
                .extracting(SelftestStep::name)
                .contains(
                        "verify 1 MiB, depth 3",
                        "verify 2 MiB + 4 KiB, depth 1",
                        "verify 8 KiB, depth 4, 56 queues, async",
                        "verify 8 KiB, depth 8, 7 queues");
    }

    @Test
    void polledQueuesThatDoNotFitTheMemlockLimitAreSkippedWithTheReason() throws Exception {
        SelftestStep step = plan(serve(with(Backends.nullDevice(1L << 30))), 1 << 20).stream()
                .filter(each -> each.name().equals("verify on several polled queues"))
                .findFirst()
                .orElseThrow();
        assertThat(step.action().run(Duration.ZERO, new CompletableFuture<>()))
                .returns(true, SelftestStep.Done::skipped)
                .returns("they do not fit the memlock limit", SelftestStep.Done::detail);
    }

    @Test
    void aFailedConnectLeavesAReport() throws IOException {
        serve(with(Backends.memory(4096)));
        URI uri = URI.create(target.listeners().getFirst() + "/typo");
        assertThat(selftest(uri).status).isOne();
        assertThat(steps()).containsOnlyKeys("connect");
        assertThat(steps().get("connect")).startsWith("failed").contains("no subsystem", "typo");
        assertThat(cli.out()).contains("nvmf4j doctor");
    }

    @Test
    void anotherDiskAtTheAddressIsLeftAlone() throws Exception {
        URI uri = serve(with(Backends.memory(1 << 20)));
        SelftestStep first = plan(uri, LockedMemory.UNLIMITED).getFirst();
        ArrayBackend other = new ArrayBackend(1 << 20, 4096);
        target.removeSubsystem(Cli.NQN);
        target.putSubsystem(with(other).build());
        assertThatIOException().isThrownBy(() -> run(first)).withMessageContaining("no longer the disk");
        assertThat(other.blocksWritten().cardinality()).isZero();
    }

    @Test
    void aTargetThatGoesAwayFailsTheStepAndSkipsTheRest() throws Exception {
        ArrayBackend disk = new ArrayBackend(1 << 20, 4096);
        CompletableFuture<Cli> running = startLongTest(serve(with(disk)));
        until(() -> !disk.blocksRead().isEmpty());
        target.removeSubsystem(Cli.NQN);

        assertThat(running.join().status).isOne();
        List<String> steps = new ArrayList<>(steps().values());
        assertThat(steps.subList(1, 3)).allMatch(step -> step.startsWith("failed"));
        assertThat(steps.subList(3, steps.size())).containsOnly("skipped: the namespace can no longer be opened");
    }

    @Test
    void anInterruptEndsTheStepAndLeavesAReport() throws Exception {
        ArrayBackend disk = new ArrayBackend(1 << 20, 4096);
        CompletableFuture<Cli> running = startLongTest(serve(with(disk)));
        until(() -> !disk.blocksRead().isEmpty());
        assertThat(report()).as("what a crash would leave").containsEntry("result", "running");
        assertThat(steps()).containsEntry("verify 4 KiB, depth 1", "running: ");
        cli.stop.request();

        assertThat(running.join().status).isOne();
        assertThat(report()).containsEntry("result", "interrupted");
        assertThat(steps().get("verify 4 KiB, depth 1")).startsWith("interrupted");
        assertThat(steps()).containsEntry("open and close", "skipped: the test was interrupted");
    }

    @Test
    void anInterruptDoesNotWaitForAStepThatHangs() throws Exception {
        CompletableFuture<Boolean> hung = new CompletableFuture<>();
        CompletableFuture<Boolean> released = new CompletableFuture<>();
        CompletableFuture<Cli> running = startLongTest(serve(with(new ArrayBackend(1 << 20, 4096) {
            @Override
            public void write(long offsetBytes, MemorySegment from) {
                hung.complete(true);
                released.join();
            }
        })));
        try {
            hung.get();
            cli.stop.request();
            assertThat(running.join().status).isOne();
            assertThat(steps().get("verify 4 KiB, depth 1")).startsWith("interrupted: it did not end");
        } finally {
            released.complete(true);
        }
    }

    /** On a machine with pages of 64 KiB. */
    private static List<SelftestStep> plan(URI uri, long memlockBytes) throws IOException {
        Options options = Options.builder().ioQueues(64).build();
        return Plan.of(ScratchNamespace.find(uri, options), new LockedMemory(memlockBytes, 64 << 10));
    }

    private static void run(SelftestStep step) throws IOException, InterruptedException {
        step.action().run(Duration.ofMillis(1), new CompletableFuture<>());
    }

    private CompletableFuture<Cli> startLongTest(URI uri) {
        return Futures.background(() -> cli.run("selftest", uri, "--overwrite", "--time", "36000", "--report", file()));
    }
}
