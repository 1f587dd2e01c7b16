package io.nvmf4j.cli.perf;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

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
        READ_BACK
    }

    private final Access access;
    private final MemorySegment data;
    private final PerfErrors errors;
    private final long seed;
    private final int index;
    private final int taskCount;
    private final long unitCount;
    private final long stride;
    private Stage stage = Stage.MEASURE;
    private long writeCount;
    private long readCursor;
    private long patternSeed;
    private long verifiedCount;

    /** {@code deviceUnits} must be at least the number of tasks. */
    VerifyingTask(
            Workload workload,
            MemorySegment buffer,
            long bufferOffsetBytes,
            int index,
            long deviceUnits,
            long seed,
            PerfErrors errors) {
        super(bufferOffsetBytes, workload.ioBytes(), seed);
        this.access = workload.access();
        this.data = buffer.asSlice(bufferOffsetBytes, workload.ioBytes());
        this.errors = errors;
        this.seed = seed;
        this.index = index;
        this.taskCount = workload.taskCount();
        this.unitCount = Math.ceilDiv(deviceUnits - index, taskCount);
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

    long verifiedCount() {
        return verifiedCount;
    }

    @Override
    boolean advance() {
        long writtenUnits = Math.min(writeCount, unitCount);
        if (stage == Stage.FILL ? writeCount == unitCount : stage == Stage.READ_BACK && readCursor == writtenUnits) {
            return false;
        }
        long bits = nextRandom();
        if (stage == Stage.READ_BACK) {
            prepareRead(readCursor++);
        } else if (stage == Stage.FILL || writtenUnits == 0 || !access.reads || access.writes && (bits & 1) != 0) {
            prepareWrite();
        } else {
            prepareRead(access.random ? below(writtenUnits, bits) : readCursor++ % writtenUnits);
        }
        return true;
    }

    @Override
    void succeeded() {
        if (write) {
            writeCount++;
            return;
        }
        for (int at = 0; at < lengthBytes; at += Long.BYTES) {
            long found = data.get(JAVA_LONG, at);
            if (found != expectedWord(at)) {
                errors.mismatch(this + " did not return what was last written there: at offset " + (offsetBytes + at)
                        + " it has 0x" + Long.toHexString(found) + " for 0x" + Long.toHexString(expectedWord(at)));
                return;
            }
        }
        verifiedCount++;
    }

    private void prepareWrite() {
        selectWrite(writeCount);
        write = true;
        for (int at = 0; at < lengthBytes; at += Long.BYTES) {
            data.set(JAVA_LONG, at, expectedWord(at));
        }
    }

    private void prepareRead(long position) {
        selectWrite(position + (writeCount - 1 - position) / unitCount * unitCount);
        write = false;
        // The buffer may still hold the expected data, which would hide a read that transferred nothing.
        data.fill((byte) 0xA5);
    }

    /** Sets the offset and the data pattern to those of the write with this number. */
    private void selectWrite(long writeNumber) {
        long first = access.random ? below(unitCount, seed) : 0;
        long unit = (first + writeNumber % unitCount * stride) % unitCount;
        offsetBytes = (unit * taskCount + index) * lengthBytes;
        patternSeed = mix(~seed + writeNumber * GOLDEN);
    }

    /** The expected 8 bytes at this position. They differ for each run, task, write and position. */
    private long expectedWord(int atBytes) {
        return patternSeed + atBytes * GOLDEN;
    }
}
