package io.nvmf4j.cli.perf;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.cli.perf.Workload.Access;
import java.lang.foreign.MemorySegment;
import java.math.BigInteger;

/**
 * A job that checks each read against its last write there. See {@link Job} for who owns it.
 *
 * <p>Of N jobs, each has every Nth unit of the device to itself, so no two operations ever overlap. It writes its units
 * in a fixed order, round after round. The count of writes then says what each unit must hold, and which are still
 * unwritten, with no table that grows with the device.
 */
final class VerifyingJob extends Job {
    enum Stage {
        /** Writes each unit once, for a pattern that only reads. */
        FILL,
        MEASURE,
        /** Reads each written unit once. */
        READ_BACK
    }

    private final Access access;
    private final MemorySegment data;
    private final Faults faults;
    private final long seed;
    private final int index;
    private final int jobCount;
    private final long unitCount;
    private final long stride;
    private Stage stage = Stage.MEASURE;
    private long writeCount;
    private long readCursor;
    private long stamp;
    private long verifiedCount;

    /** The device has {@code deviceUnits} operations' worth of bytes, at least one for each job. */
    VerifyingJob(
            Workload workload,
            MemorySegment buffer,
            long bufferOffsetBytes,
            int index,
            long deviceUnits,
            long seed,
            Faults faults) {
        super(bufferOffsetBytes, workload.ioBytes(), seed);
        this.access = workload.access();
        this.data = buffer.asSlice(bufferOffsetBytes, workload.ioBytes());
        this.faults = faults;
        this.seed = seed;
        this.index = index;
        this.jobCount = workload.jobCount();
        this.unitCount = Math.ceilDiv(deviceUnits - index, jobCount);
        this.stride = access.random ? scatteringStride(unitCount) : 1;
    }

    /** Steps of this size visit every unit, far from the last, and a position times it cannot overflow. */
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
            if (found != word(at)) {
                faults.mismatch(this + " did not return what was last written there: at offset " + (offsetBytes + at)
                        + " it has 0x" + Long.toHexString(found) + " for 0x" + Long.toHexString(word(at)));
                return;
            }
        }
        verifiedCount++;
    }

    private void prepareWrite() {
        aim(writeCount);
        write = true;
        for (int at = 0; at < lengthBytes; at += Long.BYTES) {
            data.set(JAVA_LONG, at, word(at));
        }
    }

    private void prepareRead(long position) {
        aim(position + (writeCount - 1 - position) / unitCount * unitCount);
        write = false;
        // The buffer may still hold this very write, which would pass for a read that moved nothing.
        data.fill((byte) 0xA5);
    }

    /** Sets the place and the content of the write with this number. */
    private void aim(long writeNumber) {
        long first = access.random ? below(unitCount, seed) : 0;
        long unit = (first + writeNumber % unitCount * stride) % unitCount;
        offsetBytes = (unit * jobCount + index) * lengthBytes;
        stamp = mix(~seed + writeNumber * GOLDEN);
    }

    /** It differs with the run, the job, the write and the place within it. */
    private long word(int atBytes) {
        return stamp + atBytes * GOLDEN;
    }
}
