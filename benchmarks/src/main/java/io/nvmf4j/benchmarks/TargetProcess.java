package io.nvmf4j.benchmarks;

import io.nvmf4j.benchmarks.Testbed.Fabric;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Locale;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The process of an nvmf4j or SPDK target. It lasts for one row of the benchmark. */
final class TargetProcess implements AutoCloseable {
    static final String NQN = "nqn.2026-12.io.nvmf4j:benchmark";

    private static final Pattern RESIDENT = Pattern.compile("VmRSS:\\s+(\\d+) kB");
    private static final AtomicInteger PORTS = new AtomicInteger(14420);

    final Fabric fabric;
    final int port;
    private final Testbed testbed;
    private final SuspendedProcess process;
    private final AtomicInteger collections = new AtomicInteger();

    private TargetProcess(Testbed testbed, Fabric fabric, int port, String command, String readyText)
            throws IOException {
        this.testbed = testbed;
        this.fabric = fabric;
        this.port = port;
        process = new SuspendedProcess(testbed.target(), command);
        process.whileRunning(() -> process.readThrough(readyText));
        Thread.ofPlatform()
                .daemon()
                .start(() -> process.output
                        .lines()
                        .filter(line -> line.contains("[gc] ") && line.contains("Pause"))
                        .forEach(_ -> collections.incrementAndGet()));
    }

    static TargetProcess nvmf4j(Testbed testbed, Fabric fabric, Storage storage) throws IOException {
        return nvmf4j(testbed, fabric, storage, "");
    }

    static int newPort() {
        return PORTS.getAndIncrement();
    }

    static TargetProcess nvmf4j(Testbed testbed, Fabric fabric, Storage storage, String options) throws IOException {
        int port = newPort();
        String command = "env NVMF4J_JAVA_OPTS=-Xlog:gc " + testbed.pinned(testbed.targetCpu(), fabric)
                + testbed.nvmf4j()
                + " serve "
                + storage.backend() + " --nqn " + NQN + " --allow-any-host --listen " + listener(testbed, fabric, port)
                + " --state-dir " + Shell.quote(testbed.out().resolve("state")) + " " + options;
        return new TargetProcess(testbed, fabric, port, command, "\nready");
    }

    /** SPDK's defaults, except for queues deep enough that 128 commands are really outstanding, as they are with ours. */
    static TargetProcess spdk(Testbed testbed, Fabric fabric, Storage storage) throws IOException {
        int port = newPort();
        String configuration = """
                {"subsystems": [
                  {"subsystem": "bdev", "config": [%s]},
                  {"subsystem": "nvmf", "config": [
                    {"method": "nvmf_create_transport", "params": {"trtype": "%s", "max_queue_depth": 256}},
                    {"method": "nvmf_create_subsystem", "params": {"nqn": "%s", "allow_any_host": true}},
                    {"method": "nvmf_subsystem_add_ns", "params": {"nqn": "%3$s", "namespace": {"bdev_name": "disk"}}},
                    {"method": "nvmf_subsystem_add_listener", "params": {"nqn": "%3$s",
                      "listen_address": {"trtype": "%2$s", "adrfam": "IPv4", "traddr": "%s", "trsvcid": "%d"}}}]}]}
                """.formatted(storage.bdev(), fabric, NQN, testbed.address(), port);
        Path file = testbed.out().resolve("nvmf_tgt.json");
        testbed.target()
                .run("mkdir -p " + Shell.quote(testbed.out()) + " && printf %s " + Shell.quote(configuration) + " > "
                        + Shell.quote(file));
        String command =
                testbed.pinned(testbed.targetCpu(), fabric) + testbed.spdkProgram("nvmf_tgt", testbed.targetCpu())
                        + " --no-pci --no-rpc-server --disable-cpumask-locks -c " + Shell.quote(file);
        return new TargetProcess(testbed, fabric, port, command, "Target Listening");
    }

    private static String listener(Testbed testbed, Fabric fabric, int port) {
        return "nvme+" + fabric.name().toLowerCase(Locale.ROOT) + "://" + testbed.address() + ":" + port;
    }

    String uri() {
        return listener(testbed, fabric, port) + "/" + NQN;
    }

    /** Lets the target run for the length of a measurement. */
    <T> T whileRunning(SuspendedProcess.Run<T> measurement) throws IOException {
        return process.whileRunning(measurement);
    }

    double residentMib() throws IOException {
        Matcher resident = RESIDENT.matcher(testbed.target().run("cat /proc/" + process.pid + "/status"));
        if (!resident.find()) {
            throw new IOException("the target has ended");
        }
        return Long.parseLong(resident.group(1)) / 1024.0;
    }

    /** The processor time of all its threads so far, those that have ended included. It is counted in hundredths. */
    double cpuSeconds() throws IOException {
        String ticks = testbed.target().run("cut -d' ' -f14,15 /proc/" + process.pid + "/stat | tr ' ' '\\n'");
        return ticks.lines().mapToDouble(Double::parseDouble).sum() / 100;
    }

    /** The garbage collections that it has logged. */
    int collections() {
        return collections.get();
    }

    @Override
    public void close() {
        process.close();
    }
}
