package io.nvmf4j.benchmarks;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Our host and target in front of an image, and {@code rbd bench} straight on it, in the cluster that CEPH_CONF names. Only
 * one of them can hold the image's lock, so the target serves it only during its own runs.
 */
final class CephRows {
    private static final Pattern RBD_RATE = Pattern.compile("ops/sec:\\s*([\\d.]+)");
    private static final int DEPTH = 32;

    private final Shell machine = new Shell(List.of("sh", "-c"));
    private final Testbed rig;
    private final Path config;
    private final Path control;
    private final String listener = "nvme+tcp://127.0.0.1:" + TargetProcess.newPort();
    private int commands;

    private CephRows(Path checkout, Path scratch, int seconds) {
        rig = new Testbed(checkout, scratch, scratch, machine, machine, "127.0.0.1", 0, 0, seconds);
        config = scratch.resolve("target.toml");
        control = scratch.resolve("control.sock");
    }

    /** The arguments are the checkout, a scratch directory, the rounds, and the seconds of a run. */
    public static void main(String[] args) throws IOException {
        CephRows rows = new CephRows(Path.of(args[0]), Path.of(args[1]), Integer.parseInt(args[3]));
        System.out.print(rows.measure(Integer.parseInt(args[2])).markdown());
    }

    private Report measure(int rounds) throws IOException {
        machine.run("rbd create bench --size 256M && rbd bench bench --io-type write --io-size 4M --io-total 256M");
        configure(false);
        Report report = new Report();
        try (SuspendedProcess target =
                        new SuspendedProcess(machine, rig.nvmf4j() + " serve --config " + Shell.quote(config));
                SuspendedProcess host = new SuspendedProcess(machine, rig.commandLoop())) {
            target.whileRunning(() -> target.readThrough("ready"));
            for (String direction : List.of("read", "write")) {
                ours(target, host, direction, 4 * rig.seconds()); // Both JVMs compile.
                long count = (long) (rbdBench(direction, 5000) * rig.seconds());
                report.add(new Comparison("ceph-" + direction, "4 KiB random, depth " + DEPTH, Comparison.Unit.IOPS)
                        .with("rbd bench", () -> rbdBench(direction, count))
                        .with("nvmf4j on nvmf4j", () -> ours(target, host, direction, rig.seconds()))
                        .measure(rounds));
            }
        }
        return report;
    }

    /** Without the cache, which would acknowledge writes that the cluster does not have. */
    private double rbdBench(String direction, long count) throws IOException {
        String output = machine.run("rbd bench bench --rbd_cache=false --io-pattern rand --io-size 4K --io-type "
                + direction + " --io-threads " + DEPTH + " --io-total " + count * 4096);
        Matcher rate = RBD_RATE.matcher(output);
        if (!rate.find()) {
            throw new IOException("rbd bench gave no result:\n" + output);
        }
        return Double.parseDouble(rate.group(1));
    }

    private double ours(SuspendedProcess target, SuspendedProcess host, String direction, int seconds)
            throws IOException {
        return target.whileRunning(() -> host.whileRunning(() -> {
            configure(true);
            command(host, "reload --control " + control);
            String output = command(
                    host,
                    "perf " + listener + "/" + TargetProcess.NQN
                            + "?nsid=1 --overwrite --json --bs 4k --queues 1 --warmup 1 --rw rand" + direction
                            + " --depth " + DEPTH + " --time " + seconds);
            configure(false);
            command(host, "reload --control " + control);
            machine.run("while rbd status bench | grep -q watcher=; do sleep 0.1; done");
            return new ObjectMapper()
                    .readTree(output.substring(output.indexOf('{')))
                    .required("iops")
                    .asDouble();
        }));
    }

    private String command(SuspendedProcess host, String line) throws IOException {
        String end = "end " + ++commands + " ";
        host.input.write(line + "\n");
        host.input.flush();
        String output = host.readThrough(end);
        if (!output.endsWith(end + "0\n")) {
            throw new IOException("nvmf4j " + line + " failed:\n" + output);
        }
        return output;
    }

    private void configure(boolean serving) throws IOException {
        Files.writeString(config, """
                [target]
                reactors = 1
                control = "control.sock"
                state_dir = "state"
                [[listener]]
                address = "%s"
                [[subsystem]]
                nqn = "%s"
                [[subsystem.namespace]]
                nsid = 1
                backend = "rbd:rbd/bench"
                enabled = %s
                """.formatted(listener, TargetProcess.NQN, serving));
    }
}
