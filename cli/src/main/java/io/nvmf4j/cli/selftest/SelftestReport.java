package io.nvmf4j.cli.selftest;

import io.nvmf4j.cli.doctor.DeviceLimits;
import io.nvmf4j.cli.perf.PerfStats.Latency;
import io.nvmf4j.cli.perf.Workload.Access;
import io.nvmf4j.cli.perf.Workload.Api;
import io.nvmf4j.daemon.text.Json;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * What a selftest has found so far. Immutable. Text from the target or the user is already safe to print.
 *
 * @param device empty over TCP, and if no device is on the route
 * @param target empty until the first connect succeeds
 */
record SelftestReport(
        String about,
        boolean ok,
        Outcome result,
        String report,
        Instant started,
        double seconds,
        String uri,
        Versions versions,
        Host host,
        Optional<Route> route,
        Optional<Device> device,
        Optional<TargetFacts> target,
        List<StepResult> steps)
        implements Json.Document {
    static final String ABOUT = "A report of nvmf4j selftest. It holds addresses and NQNs, but no key.";

    enum Outcome {
        PASSED,
        FAILED,
        SKIPPED,
        INTERRUPTED,
        /** It stays in the file if the process or the machine dies. */
        RUNNING
    }

    /** {@code rdmaCore} is empty unless this process has loaded libibverbs. */
    record Versions(String nvmf4j, String java, String kernel, Optional<String> rdmaCore, String architecture) {}

    /** {@code memlockBytes} is empty if no limit applies. */
    record Host(String hostnqn, int cpus, int pageBytes, Optional<Long> memlockBytes) {}

    record Route(String source, String interface_, Optional<Long> mtu, Optional<String> gateway, boolean local) {}

    /**
     * An RDMA device's port. What sysfs or libibverbs does not tell is empty.
     *
     * @param connected whether a connection used it; if not, it is the one on the route
     * @param errorCounters how far each rose since the test began, in the traffic of all processes
     * @param otherCounters the same for the port's remaining counters, if they changed
     */
    record Device(
            String name,
            int port,
            boolean connected,
            Optional<String> driver,
            Optional<String> driverVersion,
            Optional<String> firmware,
            Optional<String> boardId,
            Optional<String> pciId,
            Optional<String> pciLink,
            Optional<String> linkLayer,
            Optional<String> state,
            Optional<String> rate,
            Optional<Integer> mtu,
            @Json.Inline DeviceLimits limits,
            Map<String, Long> errorCounters,
            Map<String, Long> otherCounters) {}

    record TargetFacts(
            String model,
            String firmware,
            String version,
            long maxTransferBytes,
            int maxQueueEntries,
            int inCapsuleBytes,
            long sizeBytes,
            int blockSize,
            boolean readOnly) {}

    /**
     * @param detail what a step that passed did, or why it did not pass
     * @param trace the stack trace of its failure
     * @param log what the library logged meanwhile
     * @param errorCounters those of the port that rose meanwhile
     */
    record StepResult(
            String name,
            Outcome result,
            double seconds,
            String detail,
            Optional<Speed> measurement,
            List<String> trace,
            List<String> log,
            Map<String, Long> errorCounters) {
        static StepResult notRun(String name, Outcome result, String why) {
            return new StepResult(name, result, 0, why, Optional.empty(), List.of(), List.of(), Map.of());
        }
    }

    /** The members have the meanings of {@code perf}'s. */
    record Speed(Access rw, int bs, int depth, Api api, long iops, long bytesPerSecond, Latency latencyUs) {}
}
