package io.nvmf4j.cli.doctor;

import static java.util.stream.Collectors.joining;

import io.nvmf4j.cli.doctor.DoctorReport.Severity;
import io.nvmf4j.core.diagnosis.Diagnosis;
import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.daemon.text.Failures;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.ConnectionLostException;
import io.nvmf4j.initiator.Geometry;
import io.nvmf4j.initiator.NvmeException;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.fabrics.NvmeUri;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.Map;
import java.util.TreeMap;

/** Reads the start of a namespace in growing sizes, repeats one read, and checks the packet-loss counters. */
final class ReadCheck {
    private static final int MAX_BYTES = 1 << 20;
    private static final int REPEATED_BYTES = 128 << 10;
    private static final int REPEATS = 64;
    private static final Duration REPEAT_TIME = Duration.ofSeconds(2);

    /** A smaller rise in a counter could as well come from a busy machine. */
    private static final int LOSS_EVENTS = 3;

    /** What is known of the route to the target. {@code mtuNote} is appended to a finding about large packets. */
    record Route(LossCounters lossCounters, long mtuBytes, String mtuNote) {
        static final Route UNKNOWN = new Route(Map::of, 64 << 10, "");
    }

    private final DoctorReport report;
    private final URI namespace;
    private final Options options;
    private final Route route;
    private Map<String, Long> before = Map.of();
    private int passedBytes;
    private int triedBytes;

    ReadCheck(DoctorReport report, URI namespace, Options options, Route route) {
        this.report = report;
        this.namespace = namespace;
        this.options = options;
        this.route = route;
    }

    /**
     * Blames the MTU only if the connection is lost twice at the same read size, and no read that fills a whole packet
     * has succeeded.
     */
    void run() {
        try {
            try {
                attempt();
            } catch (ConnectionLostException first) {
                int stalledBytes = triedBytes;
                if (passedBytes == 0) {
                    throw first;
                }
                confirm(first, stalledBytes);
            }
        } catch (IOException e) {
            Map<String, Long> rises = rises();
            if (e instanceof ConnectionLostException && indicateLoss(rises)) {
                report.unchecked("reads", Failures.describe(e));
                reportCounters(rises);
                return;
            }
            boolean reserved = e instanceof NvmeException refused && refused.isReservationConflict();
            if (reserved) {
                report.unchecked("reads", "another host's reservation forbids them");
            } else {
                FailureCause cause = triedBytes == 0 ? FailureCause.CONNECT_FAILED : FailureCause.READ_FAILED;
                report.found("reads", Severity.FAULT, DoctorReport.diagnose(e, cause, "see the target's log"));
            }
            report.unchecked("counters", "the reads did not finish");
        }
    }

    private void confirm(IOException first, int stalledBytes) throws IOException {
        try {
            attempt();
            report.warning(
                    "reads",
                    FailureCause.NO_ANSWER,
                    "at the first attempt, " + Failures.describe(first),
                    "see the target's log, and run this again");
        } catch (ConnectionLostException second) {
            if (triedBytes != stalledBytes || passedBytes >= Math.min(triedBytes, route.mtuBytes())) {
                throw second;
            }
            String seen = "reads of " + Text.bytes(passedBytes) + " pass, and one of " + Text.bytes(triedBytes)
                    + " stalled twice" + route.mtuNote();
            report.found(
                    "reads",
                    Severity.FAULT,
                    Diagnosis.ofLargePackets(
                            seen, NvmeUri.of(namespace).endpoint().host()));
            report.unchecked("counters", "the reads did not finish");
        }
    }

    private void attempt() throws IOException {
        passedBytes = 0;
        triedBytes = 0;
        try (BlockDevice device = BlockDevice.open(namespace, options)) {
            Geometry geometry = device.geometry();
            long mostBytes = Math.min(geometry.sizeBytes(), Math.min(MAX_BYTES, geometry.maxTransferBytes()));
            before = counters();
            for (int bytes = geometry.blockSize(); bytes <= mostBytes; bytes *= 2) {
                triedBytes = bytes;
                device.read(0, new byte[bytes]);
                passedBytes = bytes;
            }
            byte[] data = new byte[Math.min(passedBytes, Math.max(REPEATED_BYTES, geometry.blockSize()))];
            long startNanos = System.nanoTime();
            int count = 0;
            for (; count < REPEATS && System.nanoTime() - startNanos < REPEAT_TIME.toNanos(); count++) {
                device.read(0, data);
            }
            report.ok(
                    "reads",
                    Text.bytes(geometry.blockSize()) + " to " + Text.bytes(passedBytes) + " from " + namespace
                            + ", then " + count + " of " + Text.bytes(data.length));
            reportCounters(rises());
        }
    }

    private Map<String, Long> counters() {
        try {
            return route.lossCounters().read();
        } catch (IOException unreadable) {
            return Map.of();
        }
    }

    private Map<String, Long> rises() {
        Map<String, Long> rises = new TreeMap<>(counters());
        rises.keySet().retainAll(before.keySet());
        rises.replaceAll((name, value) -> Math.max(0, value - before.getOrDefault(name, value)));
        return rises;
    }

    private static boolean indicateLoss(Map<String, Long> rises) {
        return rises.values().stream().anyMatch(rise -> rise >= LOSS_EVENTS);
    }

    private void reportCounters(Map<String, Long> rises) {
        report.counters.putAll(rises);
        String risen = rises.entrySet().stream()
                .filter(rise -> rise.getValue() > 0)
                .map(rise -> rise.getKey() + " rose by " + rise.getValue())
                .collect(joining(", "));
        if (rises.isEmpty()) {
            report.unchecked("counters", "no counter of lost packets can be read for this route");
        } else if (!indicateLoss(rises)) {
            report.ok("counters", risen.isEmpty() ? "no rise in " + String.join(", ", rises.keySet()) : risen);
        } else {
            report.found(
                    "counters",
                    Severity.FAULT,
                    FailureCause.PACKET_LOSS.seen(
                            "during the reads, " + risen,
                            "look for drops with 'ip -s link' and 'ethtool -S INTERFACE' at both ends, and on the"
                                    + " switches; RoCE needs PFC or ECN there, and --tos to choose that class"));
        }
    }
}
