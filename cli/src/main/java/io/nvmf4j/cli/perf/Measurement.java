package io.nvmf4j.cli.perf;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.cli.perf.VerifyingTask.Stage;
import io.nvmf4j.cli.perf.Workload.Api;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.Geometry;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.internal.device.RemoteDevice;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicLong;

/** One run of a workload, from connecting to the last flush. It owns the devices that it opens. */
public final class Measurement {
    private static final long NO_LIMIT_NANOS = Long.MAX_VALUE / 4;

    private final Workload workload;
    private final PerfErrors errors = new PerfErrors();
    private final SplittableRandom random = new SplittableRandom();
    private final List<BlockDevice> devices = new ArrayList<>();
    private final List<VerifyingTask> verifiers = new ArrayList<>();

    private Measurement(Workload workload) {
        this.workload = workload;
    }

    /**
     * The result of a run.
     *
     * @param verified the reads whose data matched, including those of the warm-up and of the final read-back
     * @param queues the I/O queues in use on the connection that had the fewest
     */
    public record Result(PerfStats stats, long verified, PerfErrors errors, int queues) {}

    /** Throws if the run cannot start. Later errors are in the result. */
    public static Result run(Workload workload, URI uri, Options options) throws IOException, InterruptedException {
        Measurement measurement = new Measurement(workload);
        try {
            return measurement.measure(measurement.connect(uri, options));
        } finally {
            measurement.closeDevices();
        }
    }

    private TaskRunner connect(URI uri, Options options) throws IOException {
        List<QueueTasks> queueTasks = new ArrayList<>();
        long unitCount = 0;
        for (int connection = 0; connection < workload.connections(); connection++) {
            BlockDevice device = BlockDevice.open(uri, options);
            devices.add(device);
            if (connection == 0) {
                unitCount = unitCount(device.geometry());
            }
            for (int queue = 0; queue < workload.queues(); queue++) {
                queueTasks.add(queueTasks(device, queueTasks.size(), unitCount));
            }
        }
        return workload.api() == Api.POLLED
                ? new PolledRunner(queueTasks, workload.threads(), errors)
                : new CallerRunner(queueTasks, workload.api() == Api.BLOCKING, errors);
    }

    /** Checks that the workload suits the device, and returns the device's size divided by the I/O size. */
    private long unitCount(Geometry geometry) throws IOException {
        if (workload.ioBytes() % geometry.blockSize() != 0 || workload.ioBytes() > geometry.sizeBytes()) {
            throw new IllegalArgumentException("--bs " + workload.ioBytes() + " must be a multiple of the block size, "
                    + geometry.blockSize() + ", and at most the device's " + geometry.sizeBytes() + " bytes");
        }
        long unitCount = geometry.sizeBytes() / workload.ioBytes();
        if (workload.verify() && unitCount < workload.taskCount()) {
            throw new IllegalArgumentException("--verify keeps the " + workload.taskCount()
                    + " operations in flight apart, and the device has room for " + unitCount
                    + ": lower --depth, --queues or --bs");
        }
        if (workload.changesData() && geometry.readOnly()) {
            throw new IOException("the device is read-only: use --rw read or randread, without --verify");
        }
        return unitCount;
    }

    private QueueTasks queueTasks(BlockDevice device, int index, long unitCount) throws IOException {
        IoBuffer buffer = device.allocate((long) workload.depth() * workload.ioBytes());
        MemorySegment memory = buffer.segment();
        // Use random data, because storage may skip or compress zeroes.
        for (long at = 0; at < memory.byteSize(); at += Long.BYTES) {
            memory.set(JAVA_LONG, at, random.nextLong());
        }
        AtomicLong cursor = new AtomicLong(unitCount / workload.connections() / workload.queues() * index);
        List<PerfTask> tasks = new ArrayList<>();
        for (int i = 0; i < workload.depth(); i++) {
            long offsetBytes = (long) i * workload.ioBytes();
            if (workload.verify()) {
                VerifyingTask task = new VerifyingTask(
                        workload, memory, offsetBytes, verifiers.size(), unitCount, random.nextLong(), errors);
                verifiers.add(task);
                tasks.add(task);
            } else {
                tasks.add(new PlainTask(workload, offsetBytes, unitCount, cursor, random.nextLong()));
            }
        }
        return new QueueTasks(device, buffer, tasks);
    }

    private Result measure(TaskRunner runner) throws InterruptedException {
        int queues = devices.stream().mapToInt(this::queuesInUse).min().orElseThrow();
        long timeNanos = workload.time().toNanos();
        if (workload.verify() && !workload.access().writes) {
            runStage(runner, Stage.FILL, 0, timeNanos);
        }
        PerfStats stats = runStage(runner, Stage.MEASURE, workload.warmup().toNanos(), timeNanos);
        if (workload.verify()) {
            runStage(runner, Stage.READ_BACK, 0, NO_LIMIT_NANOS);
        }
        return new Result(
                stats,
                verifiers.stream().mapToLong(VerifyingTask::verifiedCount).sum(),
                errors,
                queues);
    }

    /** If the target grants fewer queues, the blocking and async APIs share them. A polled queue fails to open. */
    private int queuesInUse(BlockDevice device) {
        return workload.api() != Api.POLLED && device instanceof RemoteDevice remote
                ? remote.sharedQueueCount()
                : workload.queues();
    }

    private PerfStats runStage(TaskRunner runner, Stage stage, long warmupNanos, long timeNanos)
            throws InterruptedException {
        verifiers.forEach(task -> task.begin(stage));
        return errors.any() ? new PerfStats() : runner.run(warmupNanos, timeNanos);
    }

    /** Closing flushes, and a failed flush is an error of the run. */
    private void closeDevices() {
        for (BlockDevice device : devices) {
            try {
                device.close();
            } catch (IOException e) {
                errors.add(e);
            }
        }
    }
}
