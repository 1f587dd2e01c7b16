package io.nvmf4j.benchmarks;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.nio.file.Path;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The load generators of one row, on the host's core. SPDK's is a new process for each run. Ours is {@code nvmf4j perf},
 * run again and again in one JVM, because a new JVM shares its one core with the JIT compiler for several seconds.
 */
final class LoadGenerators implements AutoCloseable {
    private static final int WARM_UP_RUNS = 3;
    private static final int WARM_UP_RUN_SECONDS = 3;

    private static final Pattern SPDK_TOTAL = Pattern.compile("(?m)^Total\\s*:\\s*([\\d.]+)\\s+[\\d.]+\\s+([\\d.]+)");
    private static final Pattern SPDK_TAIL = Pattern.compile("99\\.90000% :\\s*([\\d.]+)us");

    /** One run. The tail is NaN where it was not asked for. */
    record Sample(double iops, double meanMicros, double p999Micros) {}

    private final Testbed testbed;
    private final SuspendedProcess jvm;
    private int runCount;

    LoadGenerators(Testbed testbed, Testbed.Fabric fabric) throws IOException {
        this.testbed = testbed;
        jvm = new SuspendedProcess(testbed.host(), testbed.pinned(testbed.hostCpu(), fabric) + testbed.commandLoop());
    }

    static String perfArguments(TargetProcess target, Load load, String more) {
        return "perf " + target.uri() + " --overwrite --json --rw " + load.pattern() + " --bs " + load.blockBytes()
                + " --depth " + load.depth() + " --queues " + load.queues() + " " + more;
    }

    /** Unmeasured runs, in which both JVMs compile. There are several, since connecting anew discards some code. */
    void warmUp(TargetProcess target, Load load, String more) throws IOException {
        for (int i = 0; i < WARM_UP_RUNS; i++) {
            nvmf4j(target, load, more, WARM_UP_RUN_SECONDS - 1);
        }
    }

    void warmUp(TargetProcess target, Load load) throws IOException {
        warmUp(target, load, "--threads 1");
    }

    Sample nvmf4j(TargetProcess target, Load load) throws IOException {
        return nvmf4j(target, load, "--threads 1", testbed.seconds());
    }

    Sample nvmf4j(TargetProcess target, Load load, String more, int seconds) throws IOException {
        String end = "end " + ++runCount + " ";
        String output = target.whileRunning(() -> jvm.whileRunning(() -> {
            jvm.input.write(perfArguments(target, load, more + " --warmup 1 --time " + seconds) + "\n");
            jvm.input.flush();
            return jvm.readThrough(end);
        }));
        if (!output.endsWith(end + "0\n")) {
            throw new IOException("nvmf4j perf failed:\n" + output);
        }
        JsonNode result = json(output);
        JsonNode latency = result.required("latency_us");
        return new Sample(
                result.required("iops").asDouble(),
                latency.required("mean").asDouble(),
                latency.required("p999").asDouble());
    }

    Sample spdk(TargetProcess target, Load load) throws IOException {
        return spdk(target, load, false);
    }

    /** The latency histogram slows SPDK, so it is on only in the rows that measure the tail. */
    Sample spdk(TargetProcess target, Load load, boolean withTail) throws IOException {
        String address = "trtype:" + target.fabric + " adrfam:IPv4 traddr:" + testbed.address() + " trsvcid:"
                + target.port + " subnqn:" + TargetProcess.NQN;
        String command = testbed.pinned(testbed.hostCpu(), target.fabric)
                + testbed.spdkProgram("spdk_nvme_perf", testbed.hostCpu()) + " -r "
                + Shell.quote(address) + " -w " + load.pattern() + " -o " + load.blockBytes() + " -q "
                + load.depth() * load.queues()
                + " -P " + load.queues() + " -a 1 -t " + testbed.seconds() + (withTail ? " -L" : "");
        String output = target.whileRunning(() -> testbed.host().run(command));
        return parseSpdk(output, withTail);
    }

    /** spdk_nvme_perf exits with 0 when it cannot connect, so its output is what counts. */
    static Sample parseSpdk(String output, boolean withTail) throws IOException {
        Matcher total = SPDK_TOTAL.matcher(output);
        Matcher tail = SPDK_TAIL.matcher(output);
        if (!total.find() || Double.parseDouble(total.group(1)) == 0 || withTail && !tail.find()) {
            throw new IOException("spdk_nvme_perf gave no result:\n" + output);
        }
        return new Sample(
                Double.parseDouble(total.group(1)),
                Double.parseDouble(total.group(2)),
                withTail ? Double.parseDouble(tail.group(1)) : Double.NaN);
    }

    /** fio on the target's core, straight on the file. */
    double fioIops(Path file, Load load) throws IOException {
        String command = "taskset -c " + testbed.targetCpu() + " fio --name=read --filename=" + Shell.quote(file)
                + " --rw=" + load.pattern()
                + " --bs=" + load.blockBytes() + " --iodepth=" + load.depth()
                + " --ioengine=io_uring --fixedbufs --registerfiles --direct=1 --norandommap"
                + " --time_based --ramp_time=1 --runtime=" + testbed.seconds() + " --output-format=json";
        return json(testbed.target().run(command))
                .requiredAt("/jobs/0/read/iops")
                .asDouble();
    }

    /** The work requests of a read on the stand-in, with no protocol behind them. */
    double ceilingIops() throws IOException {
        String program = Shell.quote(testbed.checkout().resolve("benchmarks/build/shm-verbs/ceiling"));
        try (SuspendedProcess target = new SuspendedProcess(
                testbed.target(), testbed.pinned(testbed.targetCpu(), Testbed.Fabric.RDMA) + program + " target")) {
            String host = "sleep 0.3; " + testbed.pinned(testbed.hostCpu(), Testbed.Fabric.RDMA) + program + " host";
            return Double.parseDouble(testbed.host().run(host).strip());
        }
    }

    @Override
    public void close() {
        jvm.close();
    }

    /** Log lines may come before the result. */
    private static JsonNode json(String output) throws IOException {
        Matcher start = Pattern.compile("(?m)^\\{").matcher(output);
        if (!start.find()) {
            throw new IOException("no result in:\n" + output);
        }
        return new ObjectMapper().readTree(output.substring(start.start()));
    }
}
