package io.nvmf4j.benchmarks;

import java.io.IOException;
import java.util.List;
import java.util.Locale;

/** The rows about what a target costs besides time: memory, idle processor time, and garbage collections. */
record Footprint(Testbed testbed, LoadGenerators hosts, Report report) {
    private static final int IDLE_HOSTS = 8;
    private static final int IDLE_SECONDS = 10;
    private static final Load CONNECTION_LOAD = Load.small("randread", 32);

    /** Hosts that are connected and send nothing but keep-alives: each is a copy that waits for its input. */
    void idle(TargetProcess ours, TargetProcess spdk) throws IOException {
        for (TargetProcess target : List.of(spdk, ours)) {
            hosts.nvmf4j(target, Load.small("randread", 128), "", 5);
            String figure = target.whileRunning(() -> {
                Process waiting = testbed.host()
                        .start("exec 3<&0; for i in $(seq " + IDLE_HOSTS + "); do NVMF4J_NO_BUILD=1 " + testbed.nvmf4j()
                                + " copy - " + target.uri()
                                + " <&3 & hosts=\"$hosts $!\"; done; for host in $hosts; do wait $host || exit; done");
                testbed.host().run("sleep 15");
                double beforeSeconds = target.cpuSeconds();
                testbed.host().run("sleep " + IDLE_SECONDS);
                double percent = 100 * (target.cpuSeconds() - beforeSeconds) / IDLE_SECONDS;
                double residentMib = target.residentMib();
                waiting.getOutputStream().close();
                if (waiting.onExit().join().exitValue() != 0) {
                    throw new IOException("an idle host failed: "
                            + waiting.inputReader().lines().toList());
                }
                return String.format(Locale.ROOT, "%.2f%% of a core, %.0f MiB resident", percent, residentMib);
            });
            report.note(
                    "idle",
                    (target == ours ? "nvmf4j" : "SPDK") + " after load, with " + IDLE_HOSTS + " idle hosts",
                    figure);
        }
    }

    void connections(TargetProcess ours, TargetProcess spdk) throws IOException {
        hosts.nvmf4j(spdk, CONNECTION_LOAD);
        growth("SPDK", spdk, spdk.residentMib(), 64);
        hosts.warmUp(ours, CONNECTION_LOAD);
        double baseMib = ours.residentMib();
        growth("nvmf4j", ours, baseMib, 64);
        growth("nvmf4j", ours, baseMib, 640);
    }

    /** The most that is resident during a run, above what the warm target held without hosts. */
    private void growth(String name, TargetProcess target, double baseMib, int count) throws IOException {
        double peakMib = target.whileRunning(() -> {
            Process host = testbed.host()
                    .start(testbed.pinned(testbed.hostCpu(), target.fabric) + testbed.nvmf4j() + " "
                            + LoadGenerators.perfArguments(
                                    target, CONNECTION_LOAD, "--connections " + count + " --time 3"));
            double mostMib = 0;
            while (host.isAlive()) {
                mostMib = Math.max(mostMib, target.residentMib());
                testbed.host().run("sleep 0.25");
            }
            if (host.exitValue() != 0) {
                throw new IOException(
                        "the host failed: " + host.inputReader().lines().toList());
            }
            return mostMib;
        });
        report.note(
                "tcp-640",
                name + "'s resident memory for each of " + count + " controllers with one I/O queue",
                String.format(Locale.ROOT, "%.2f MiB", (peakMib - baseMib) / count));
    }

    void collections(String row, TargetProcess ours) throws IOException {
        Load load = Load.small("randrw", 128);
        hosts.warmUp(ours, load);
        int before = ours.collections();
        double iops = hosts.nvmf4j(ours, load, "", 60).iops();
        report.note(
                row,
                "collections in our target in a minute of reads and writes at "
                        + Report.format(iops, Comparison.Unit.IOPS),
                Integer.toString(ours.collections() - before));
    }
}
