package io.nvmf4j.cli.perf;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.cli.perf.VerifyingTask.Stage;
import io.nvmf4j.cli.perf.Workload.Api;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.Geometry;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.internal.device.RemoteDevice;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.lang.foreign.MemorySegment;
import java.net.URI;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** One run of a workload, from connecting to the last flush. It owns the devices that it opens. */
public final class Measurement {
    private static final long NO_LIMIT_NANOS = Long.MAX_VALUE / 4;
    private static final Duration CHECK_PERIOD = Duration.ofMillis(2);

    private final Workload workload;
    private final long unitsPerTask;
    private final DataPattern pattern = DataPattern.ofNewRun();
    private final PerfErrors errors = new PerfErrors();
    private final SplittableRandom random = new SplittableRandom();
    private final List<BlockDevice> devices = new ArrayList<>();
    private final List<VerifyingTask> verifiers = new ArrayList<>();

    /**
     * @param unitsPerTask in how many places each verifying task writes at most. With few, even a short run on a large
     *     device writes over its own data.
     */
    public Measurement(Workload workload, long unitsPerTask) {
        this.workload = workload;
        this.unitsPerTask = unitsPerTask;
    }

    /** Opens one of the run's connections. */
    @FunctionalInterface
    public interface Opener {
        BlockDevice open() throws IOException;
    }

    /** Acts on the devices of a verifying run, which goes on until this returns, whatever its time. */
    @FunctionalInterface
    public interface Disturbance {
        void run(List<BlockDevice> devices) throws IOException, InterruptedException;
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
        return new Measurement(workload, Long.MAX_VALUE).run(() -> BlockDevice.open(uri, options), null);
    }

    /** As the other {@code run}. Call it once. */
    public Result run(Opener opener, @Nullable Disturbance disturbance) throws IOException, InterruptedException {
        try {
            return measure(connect(opener), disturbance);
        } finally {
            closeDevices();
        }
    }

    /** Ends the run as an error does. Any thread may call it. */
    public void cancel() {
        errors.add(new InterruptedIOException("interrupted"));
    }

    /** For a disturbance: waits for a condition, and returns false if an error ends the run first. */
    public boolean await(BooleanSupplier condition) throws InterruptedException {
        while (!errors.any() && !condition.getAsBoolean()) {
            Thread.sleep(CHECK_PERIOD);
        }
        return !errors.any();
    }

    /** As {@link #await}, until each task has completed a further operation. */
    public boolean awaitProgress() throws InterruptedException {
        verifiers.forEach(task -> task.progressed = false);
        return await(() -> verifiers.stream().allMatch(task -> task.progressed));
    }

    private TaskRunner connect(Opener opener) throws IOException {
        List<QueueTasks> queueTasks = new ArrayList<>();
        long unitCount = 0;
        for (int connection = 0; connection < workload.connections(); connection++) {
            BlockDevice device = opener.open();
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
                        workload,
                        memory,
                        offsetBytes,
                        verifiers.size(),
                        unitCount,
                        unitsPerTask,
                        pattern,
                        random.nextLong(),
                        errors);
                verifiers.add(task);
                tasks.add(task);
            } else {
                tasks.add(new PlainTask(workload, offsetBytes, unitCount, cursor, random.nextLong()));
            }
        }
        return new QueueTasks(device, buffer, tasks);
    }

    private Result measure(TaskRunner runner, @Nullable Disturbance disturbance) throws InterruptedException {
        int queues = devices.stream().mapToInt(this::queuesInUse).min().orElseThrow();
        long timeNanos = workload.time().toNanos();
        if (workload.verify() && !workload.access().writes) {
            runStage(runner, Stage.FILL, 0, timeNanos);
        }
        PerfStats stats = disturbance == null
                ? runStage(runner, Stage.MEASURE, workload.warmup().toNanos(), timeNanos)
                : runDisturbed(runner, disturbance);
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

    private PerfStats runDisturbed(TaskRunner runner, Disturbance disturbance) throws InterruptedException {
        verifiers.forEach(task -> task.begin(Stage.MEASURE));
        Futures.when(
                Futures.background(() -> {
                    disturbance.run(List.copyOf(devices));
                    return true;
                }),
                failure -> {
                    if (failure != null) {
                        errors.add(Futures.cause(failure));
                    }
                    verifiers.forEach(VerifyingTask::pause);
                });
        return runner.run(0, NO_LIMIT_NANOS);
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
