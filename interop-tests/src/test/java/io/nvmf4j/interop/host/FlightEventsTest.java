package io.nvmf4j.interop.host;

import static io.nvmf4j.interop.host.Fixtures.BLOCK;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.PathStatus.State;
import io.nvmf4j.interop.lab.Programs;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordingFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Checks the JFR events of the host and the target. */
class FlightEventsTest {
    private static final String HOST = "nqn.2026-12.org.example:recorded";
    private static final Duration THRESHOLD = Duration.ofMillis(200);

    @TempDir
    Path directory;

    private List<RecordedEvent> events = List.of();

    @Test
    void aWriteThatStallsAndLosesItsPathShowsInEveryEvent() throws Exception {
        ScriptedDisk disk = new ScriptedDisk(1 << 20);
        try (Recording recording = new Recording();
                Target target = Fixtures.serve(Fixtures.LOOPBACK, disk);
                TcpProxy first = new TcpProxy(target.listeners().getFirst());
                TcpProxy second = new TcpProxy(target.listeners().getFirst())) {
            recording.enable("io.nvmf4j.SlowCommand").withThreshold(THRESHOLD);
            recording.start();
            Options options =
                    Options.builder().hostNqn(HOST).addPath(second.uri()).build();
            try (BlockDevice device = BlockDevice.open(first.uri(), options);
                    IoBuffer buffer = device.allocate(2 * BLOCK)) {
                stall(disk, device, buffer, 3, () -> {});
                stall(disk, device, buffer, 7, () -> {
                    first.set(TcpProxy.Mode.DOWN);
                    Fixtures.untilPaths(device, State.RECONNECTING, State.OPTIMIZED);
                });
                for (int i = 0; i < 100; i++) {
                    device.read(0, buffer.segment());
                }
            }
            assertThatIOException()
                    .isThrownBy(() -> BlockDevice.open(
                            second.uri().resolve("/typo"),
                            Options.builder().hostNqn(HOST).build()));
            read(recording);

            String from = "nvme+tcp://127.0.0.1:" + first.uri().getPort();
            String to = "nvme+tcp://127.0.0.1:" + second.uri().getPort();
            String name = "/" + Fixtures.NQN + "?nsid=1";
            assertThat(rows("Connect", "role", "peer", "subsystemNqn", "hostNqn", "controllerId", "failure"))
                    .contains(
                            String.join(" ", "host", from, Fixtures.NQN, HOST, "1 null"),
                            String.join(" ", "host", to, Fixtures.NQN, HOST, "2 null"),
                            String.join(" ", "target 127.0.0.1", Fixtures.NQN, HOST, "2 null"))
                    .anyMatch(row -> row.startsWith("host " + to + " typo") && row.contains("no subsystem"))
                    .anyMatch(row -> row.startsWith("target") && row.contains("no subsystem 'typo'"));
            assertThat(rows("Failover", "from", "to")).containsExactly(from + name + " " + to + name);
            assertThat(rows("Fence", "path", "controllerId", "proof"))
                    .containsExactly(from + name + " 1 the target's word");
            assertThat(rows("SlowCommand", "role", "controllerId", "opcode", "firstBlock", "blockCount", "status"))
                    .contains("host 1 1 7 2 null", "target 1 1 7 2 null")
                    .anyMatch(row -> row.startsWith("host 1 1 3 2 Succ"))
                    .anyMatch(row -> row.startsWith("target 1 1 3 2 Succ"))
                    .hasSizeLessThan(50);
        }
    }

    @Test
    void bothLibrariesWorkOnJavaBaseAlone() throws Exception {
        List<String> command = new ArrayList<>(Programs.command(TraceProgram.class, Fixtures.LOOPBACK, directory));
        command.add(1, "--limit-modules=java.base");

        assertThat(Programs.output(new ProcessBuilder(command)))
                .contains("authenticated and connected")
                .doesNotContain("jfr", "internal error");
    }

    /** Holds a write in the disk for longer than the threshold. */
    private static void stall(ScriptedDisk disk, BlockDevice device, IoBuffer buffer, long block, Runnable meanwhile)
            throws Exception {
        CompletableFuture<Void> write;
        try (ScriptedDisk.Stall stall = disk.stallNextWrite()) {
            write = device.writeAsync(block * BLOCK, buffer);
            stall.awaitArrival();
            long endNanos = System.nanoTime() + THRESHOLD.toNanos() * 5 / 4;
            Fixtures.until(() -> System.nanoTime() - endNanos > 0);
            meanwhile.run();
        }
        write.get();
    }

    private void read(Recording recording) throws IOException {
        recording.stop();
        recording.dump(directory.resolve("events.jfr"));
        events = RecordingFile.readAllEvents(directory.resolve("events.jfr"));
    }

    private List<String> rows(String name, String... fields) {
        return events.stream()
                .filter(event -> event.getEventType().getName().equals("io.nvmf4j." + name))
                .map(event -> Arrays.stream(fields)
                        .map(field -> String.valueOf(event.<Object>getValue(field)))
                        .collect(Collectors.joining(" ")))
                .toList();
    }
}
