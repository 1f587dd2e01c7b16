package io.nvmf4j.cli.perf;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.cli.perf.VerifyingJob.Stage;
import io.nvmf4j.cli.perf.Workload.Api;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.Geometry;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.internal.device.RemoteDevice;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicLong;

/** One run of a workload, from connecting to the last flush. The calling thread owns it, and it owns the devices. */
public final class Measurement {
    private static final long NO_LIMIT_NANOS = Long.MAX_VALUE / 4;

    private final Workload workload;
    private final Faults faults = new Faults();
    private final SplittableRandom random = new SplittableRandom();
    private final List<BlockDevice> devices = new ArrayList<>();
    private final List<VerifyingJob> verifiers = new ArrayList<>();

    private Measurement(Workload workload) {
        this.workload = workload;
    }

    /** Makes one more connection to the device. */
    @FunctionalInterface
    public interface Connector {
        BlockDevice open() throws IOException;
    }

    /**
     * What a run found.
     *
     * @param verified the reads that matched, the warm-up's and the read-back's included
     * @param queues the I/O queues in use on the connection that had the fewest
     */
    public record Result(Tally tally, long verified, Faults faults, int queues) {}

    /** It throws if the run cannot begin. What fails after that is in the result. */
    public static Result run(Workload workload, Connector connector) throws IOException, InterruptedException {
        Measurement measurement = new Measurement(workload);
        try {
            return measurement.measure(measurement.connect(connector));
        } finally {
            measurement.closeDevices();
        }
    }

    private Driver connect(Connector connector) throws IOException {
        List<Lane> lanes = new ArrayList<>();
        long unitCount = 0;
        for (int connection = 0; connection < workload.connections(); connection++) {
            BlockDevice device = connector.open();
            devices.add(device);
            if (connection == 0) {
                unitCount = unitCount(device.geometry());
            }
            for (int queue = 0; queue < workload.queues(); queue++) {
                lanes.add(lane(device, lanes.size(), unitCount));
            }
        }
        return workload.api() == Api.POLLED
                ? new PolledDriver(lanes, workload.threads(), faults)
                : new CallerDriver(lanes, workload.api() == Api.BLOCKING, faults);
    }

    /** How many operations' worth of bytes the device has, if the workload suits it. */
    private long unitCount(Geometry geometry) throws IOException {
        if (workload.ioBytes() % geometry.blockSize() != 0 || workload.ioBytes() > geometry.sizeBytes()) {
            throw new IllegalArgumentException("--bs " + workload.ioBytes() + " must be a multiple of the block size, "
                    + geometry.blockSize() + ", and at most the device's " + geometry.sizeBytes() + " bytes");
        }
        long unitCount = geometry.sizeBytes() / workload.ioBytes();
        if (workload.verify() && unitCount < workload.jobCount()) {
            throw new IllegalArgumentException("--verify keeps the " + workload.jobCount()
                    + " operations in flight apart, and the device has room for " + unitCount
                    + ": lower --depth, --queues or --bs");
        }
        if (workload.changesData() && geometry.readOnly()) {
            throw new IOException("the device is read-only: use --rw read or randread, without --verify");
        }
        return unitCount;
    }

    private Lane lane(BlockDevice device, int index, long unitCount) throws IOException {
        IoBuffer buffer = device.allocate((long) workload.depth() * workload.ioBytes());
        MemorySegment memory = buffer.segment();
        // Storage may skip or compress zeroes.
        for (long at = 0; at < memory.byteSize(); at += Long.BYTES) {
            memory.set(JAVA_LONG, at, random.nextLong());
        }
        AtomicLong cursor = new AtomicLong(unitCount / workload.connections() / workload.queues() * index);
        List<Job> jobs = new ArrayList<>();
        for (int i = 0; i < workload.depth(); i++) {
            long offsetBytes = (long) i * workload.ioBytes();
            if (workload.verify()) {
                VerifyingJob job = new VerifyingJob(
                        workload, memory, offsetBytes, verifiers.size(), unitCount, random.nextLong(), faults);
                verifiers.add(job);
                jobs.add(job);
            } else {
                jobs.add(new PlainJob(workload, offsetBytes, unitCount, cursor, random.nextLong()));
            }
        }
        return new Lane(device, buffer, jobs);
    }

    private Result measure(Driver driver) throws InterruptedException {
        int queues = devices.stream().mapToInt(this::queuesInUse).min().orElseThrow();
        long timeNanos = workload.time().toNanos();
        if (workload.verify() && !workload.access().writes) {
            runStage(driver, Stage.FILL, 0, timeNanos);
        }
        Tally tally = runStage(driver, Stage.MEASURE, workload.warmup().toNanos(), timeNanos);
        if (workload.verify()) {
            runStage(driver, Stage.READ_BACK, 0, NO_LIMIT_NANOS);
        }
        return new Result(
                tally, verifiers.stream().mapToLong(VerifyingJob::verifiedCount).sum(), faults, queues);
    }

    /** A polled queue that the target did not grant fails to open, while the other fronts make do with fewer. */
    private int queuesInUse(BlockDevice device) {
        return workload.api() != Api.POLLED && device instanceof RemoteDevice remote
                ? remote.sharedQueueCount()
                : workload.queues();
    }

    private Tally runStage(Driver driver, Stage stage, long warmupNanos, long timeNanos) throws InterruptedException {
        verifiers.forEach(job -> job.begin(stage));
        return faults.any() ? new Tally() : driver.run(warmupNanos, timeNanos);
    }

    /** Closing flushes, and a failed flush is an error of the run. */
    private void closeDevices() {
        for (BlockDevice device : devices) {
            try {
                device.close();
            } catch (IOException e) {
                faults.add(e);
            }
        }
    }
}
