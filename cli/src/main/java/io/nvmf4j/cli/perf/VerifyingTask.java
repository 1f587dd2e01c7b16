package io.nvmf4j.cli.perf;

import io.nvmf4j.cli.perf.Workload.Access;
import java.lang.foreign.MemorySegment;
import java.math.BigInteger;

/**
 * A task that checks each read against what it last wrote there.
 *
 * <p>The device is divided into units of the I/O size. Each of N tasks owns every Nth unit, so no two I/Os overlap. A
 * task writes its units in a fixed order, round after round. Its count of writes therefore tells which units are
 * written and what they must hold, with no table that grows with the device.
 */
final class VerifyingTask extends PerfTask {
    enum Stage {
        /** Writes each unit once, for a pattern that only reads. */
        FILL,
        MEASURE,
        /** Reads each written unit once. */
        READ_BACK,
        /** Starts nothing more. */
        PAUSE
    }

    private final Access access;
    private final MemorySegment data;
    private final PerfErrors errors;
    private final DataPattern pattern;
    private final long seed;
    private final int index;
    private final int taskCount;
    private final long unitCount;
    private final long usedUnits;
    private final long stride;
    private volatile Stage stage = Stage.MEASURE;
    private long writeCount;
    private long readCursor;
    private int pass;
    private long verifiedCount;

    /** Set by each operation that succeeds. Another thread may clear it, to learn of the next one. */
    volatile boolean progressed;

    /**
     * @param deviceUnits at least the number of tasks
     * @param maxUnits how many of its units the task uses at most
     */
    VerifyingTask(
            Workload workload,
            MemorySegment buffer,
            long bufferOffsetBytes,
            int index,
            long deviceUnits,
            long maxUnits,
            DataPattern pattern,
            long seed,
            PerfErrors errors) {
        super(bufferOffsetBytes, workload.ioBytes(), seed);
        this.access = workload.access();
        this.data = buffer.asSlice(bufferOffsetBytes, workload.ioBytes());
        this.errors = errors;
        this.pattern = pattern;
        this.seed = seed;
        this.index = index;
        this.taskCount = workload.taskCount();
        this.unitCount = Math.ceilDiv(deviceUnits - index, taskCount);
        this.usedUnits = Math.min(unitCount, maxUnits);
        this.stride = access.random ? scatteringStride(unitCount) : 1;
    }

    /**
     * Returns a large stride that is coprime to the count, so it visits every unit. Position times stride fits a long.
     */
    private static long scatteringStride(long count) {
        long stride = Math.max(1, Math.min((long) (count * 0.618), Long.MAX_VALUE / 2 / count));
        while (BigInteger.valueOf(stride).gcd(BigInteger.valueOf(count)).longValue() != 1) {
            stride--;
        }
        return stride;
    }

    void begin(Stage next) {
        stage = next;
        readCursor = 0;
    }

    /** Any thread may call it. */
    void pause() {
        stage = Stage.PAUSE;
    }

    long verifiedCount() {
        return verifiedCount;
    }

    @Override
    boolean advance() {
        long writtenUnits = Math.min(writeCount, usedUnits);
        Stage now = stage;
        boolean done = switch (now) {
            case FILL -> writeCount == usedUnits;
            case MEASURE -> false;
            case READ_BACK -> readCursor == writtenUnits;
            case PAUSE -> true;
        };
        if (done) {
            return false;
        }
        long bits = nextRandom();
        if (now == Stage.READ_BACK) {
            prepareRead(readCursor++);
        } else if (now == Stage.FILL || writtenUnits == 0 || !access.reads || access.writes && (bits & 1) != 0) {
            prepareWrite();
        } else {
            prepareRead(access.random ? below(writtenUnits, bits) : readCursor++ % writtenUnits);
        }
        return true;
    }

    @Override
    void succeeded() {
        String difference = write ? null : pattern.difference(data, offsetBytes, pass);
        if (difference != null) {
            errors.mismatch(this + " did not return what was last written there: " + difference);
        } else if (write) {
            writeCount++;
        } else {
            verifiedCount++;
        }
        if (!progressed) {
            progressed = true;
        }
    }

    private void prepareWrite() {
        selectWrite(writeCount);
        write = true;
        pattern.fill(data, offsetBytes, pass);
    }

    private void prepareRead(long position) {
        selectWrite(position + (writeCount - 1 - position) / usedUnits * usedUnits);
        write = false;
        DataPattern.clear(data);
    }

    /** Sets the offset and the pass to those of the write with this number. */
    private void selectWrite(long writeNumber) {
        long first = access.random ? below(unitCount, seed) : 0;
        long unit = (first + writeNumber % usedUnits * stride) % unitCount;
        offsetBytes = (unit * taskCount + index) * lengthBytes;
        pass = (int) (writeNumber / usedUnits + 1);
    }
}
