package io.nvmf4j.cli.selftest;

import io.nvmf4j.cli.perf.Workload;
import io.nvmf4j.cli.perf.Workload.Access;
import io.nvmf4j.cli.perf.Workload.Api;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.initiator.Geometry;
import io.nvmf4j.proto.Text;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.IntStream;

/** Chooses the steps, and fits each to the namespace, the queues that the target grants, and the memlock limit. */
final class Plan {
    private static final long MAX_IN_FLIGHT_BYTES = 16 << 20;

    /** More than a polled queue pins on any device that we know, with its completion queue. */
    private static final int POLLED_QUEUE_BYTES = 512 << 10;

    private final ScratchNamespace namespace;
    private final Geometry geometry;
    private final LockedMemory memory;
    private final long bufferBytes;
    private final int blockSize;

    /** 4 KiB, unless the blocks are larger or the namespace is smaller. */
    private final int smallBytes;

    /** The fastest API that the target's queues allow. A polled queue needs one beside that of the other APIs. */
    private final Api fastest;

    /** By name, since steps that differ may be alike once they are fitted. */
    private final Map<String, SelftestStep> steps = new LinkedHashMap<>();

    private Plan(ScratchNamespace namespace, LockedMemory memory) {
        this.namespace = namespace;
        this.geometry = namespace.geometry();
        this.memory = memory;
        // The other half is for the queues, and for the library's own buffers.
        this.bufferBytes = Math.min(MAX_IN_FLIGHT_BYTES, memory.availableBytes() / 2);
        this.blockSize = geometry.blockSize();
        this.smallBytes = atMost(4096);
        this.fastest = namespace.first().grantedQueues() > 1 ? Api.POLLED : Api.ASYNC;
    }

    /** {@code memory} is the budget for what the transport pins. */
    static List<SelftestStep> of(ScratchNamespace namespace, LockedMemory memory) {
        Plan plan = new Plan(namespace, memory);
        plan.sizes();
        plan.depths();
        plan.queues();
        plan.reconnects();
        plan.measurements();
        return new ArrayList<>(plan.steps.values());
    }

    /** The sizes at which a transport changes how it carries data, or the library begins to split it. */
    private void sizes() {
        int capsule = Math.min(namespace.first().controller().inCapsuleBytes(), geometry.maxTransferBytes())
                / blockSize
                * blockSize;
        int largest = geometry.maxTransferBytes();
        IntStream.of(
                        blockSize,
                        capsule - blockSize,
                        capsule,
                        capsule + blockSize,
                        Math.max(32 << 10, blockSize),
                        largest,
                        largest + blockSize,
                        2 * largest + blockSize)
                .filter(bytes -> bytes > 0)
                .sorted()
                .forEach(bytes -> {
                    if (bytes > geometry.sizeBytes()) {
                        add(SelftestStep.skipped(verb() + size(bytes), "the namespace is smaller"));
                    } else if (bytes > bufferBytes) {
                        add(SelftestStep.skipped(verb() + size(bytes), "it does not fit the memlock limit"));
                    } else {
                        verify("sizes", 3, load(Access.RANDRW, fastest, bytes, 1, 1));
                        verify("sizes", 3, load(Access.RANDRW, fastest, bytes, 32, 1));
                    }
                });
    }

    /** A full queue, and more operations than a queue holds, through each API. */
    private void depths() {
        verify("depths", 3, load(Access.RANDRW, fastest, smallBytes, 128, 1));
        verify("depths", 3, load(Access.RANDRW, fastest, atMost(16 << 10), 128, 1));
        verify("depths", 3, load(Access.RANDRW, Api.ASYNC, atMost(16 << 10), 512, 1));
        verify("depths", 3, load(Access.RANDRW, Api.BLOCKING, smallBytes, 64, 1));
    }

    private void queues() {
        verify(
                "queues",
                8,
                load(
                        Access.RANDRW,
                        Api.ASYNC,
                        atMost(8 << 10),
                        4,
                        namespace.given().ioQueues()));
        // The target may not yet have freed the queues of the step before, so this uses half of those that it granted.
        int granted = namespace.first().grantedQueues();
        long polled = Math.min(granted / 2, bufferBytes / POLLED_QUEUE_BYTES);
        if (polled > 1) {
            verify("queues", 4, load(Access.RANDRW, Api.POLLED, atMost(8 << 10), 8, (int) Math.min(polled, 8)));
        } else {
            String why = granted < 4
                    ? "it needs 4 I/O queues and got " + granted + ": see the target's queue and memlock limits"
                    : "they do not fit the memlock limit";
            add(SelftestStep.skipped(verb() + "on several polled queues", why));
        }
    }

    private void reconnects() {
        String underLoad = "reconnect under load";
        if (geometry.readOnly()) {
            add(SelftestStep.skipped(underLoad, "the namespace is read-only"));
        } else if (namespace.given().controllerLossTimeout().isZero()) {
            add(SelftestStep.skipped(underLoad, "--ctrl-loss-tmo 0 forbids it"));
        } else {
            WorkloadSteps load = new WorkloadSteps(namespace, load(Access.RANDRW, Api.ASYNC, atMost(32 << 10), 16, 2));
            add(new SelftestStep("reconnects", underLoad, 16, load::reconnect));
        }
        add(new SelftestStep("reconnects", "open and close", 8, new Reopening(namespace, atMost(64 << 10))));
    }

    private void measurements() {
        measure(Access.RANDREAD, smallBytes, 1);
        measure(Access.RANDREAD, smallBytes, 128);
        measure(Access.READ, atMost(128 << 10), 16);
        if (!geometry.readOnly()) {
            measure(Access.RANDWRITE, smallBytes, 128);
            measure(Access.WRITE, atMost(128 << 10), 16);
        }
    }

    private void verify(String group, int weight, Workload shape) {
        add(new SelftestStep(group, verb() + describe(shape), weight, new WorkloadSteps(namespace, shape)::verify));
    }

    private void measure(Access access, int ioBytes, int depth) {
        Workload shape = load(access, fastest, ioBytes, depth, 1);
        String name = "measure " + label(access) + " " + describe(shape);
        add(new SelftestStep("measurements", name, 6, new WorkloadSteps(namespace, shape)::measure));
    }

    private void add(SelftestStep step) {
        steps.putIfAbsent(step.name(), step);
    }

    /** A workload without its times. No two of its operations overlap, and its buffers fit. */
    private Workload load(Access access, Api api, int ioBytes, int depth, int queues) {
        long operations = Math.min(geometry.sizeBytes(), bufferBytes) / ioBytes;
        int fittingDepth = Math.clamp(operations / queues, 1, depth);
        long buffers = bufferBytes / memory.wholePages((long) fittingDepth * ioBytes);
        int fittingQueues = Math.clamp(Math.min(operations, buffers), 1, queues);
        int threads = Math.min(fittingQueues, Runtime.getRuntime().availableProcessors());
        return new Workload(
                access, api, ioBytes, fittingDepth, fittingQueues, 1, threads, Duration.ZERO, Duration.ZERO, false);
    }

    /** The whole blocks of this size that the namespace has, and at least one. */
    private int atMost(int bytes) {
        return (int) Math.max(1, Math.min(bytes, geometry.sizeBytes()) / blockSize) * blockSize;
    }

    private String verb() {
        return geometry.readOnly() ? "read " : "verify ";
    }

    private String describe(Workload shape) {
        return size(shape.ioBytes()) + ", depth " + shape.depth()
                + (shape.queues() > 1 ? ", " + shape.queues() + " queues" : "")
                + (shape.api() == fastest ? "" : ", " + label(shape.api()));
    }

    /** Unlike a rounded size, this tells 1 MiB from one block more. */
    private String size(int bytes) {
        int rest = bytes - blockSize;
        return rest >= 64 << 10 && Integer.bitCount(rest) == 1
                ? Text.bytes(rest) + " + " + Text.bytes(blockSize)
                : Text.bytes(bytes);
    }

    private static String label(Enum<?> value) {
        return value.name().toLowerCase(Locale.ROOT);
    }
}
