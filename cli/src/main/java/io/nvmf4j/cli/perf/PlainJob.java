package io.nvmf4j.cli.perf;

import io.nvmf4j.cli.perf.Workload.Access;
import java.util.concurrent.atomic.AtomicLong;

/** A job that ranges over the whole device and never looks at the data. See {@link Job} for who owns it. */
final class PlainJob extends Job {
    private final boolean random;
    private final boolean mixed;
    private final long unitCount;
    private final AtomicLong cursor;

    /**
     * @param unitCount how many operations' worth of bytes the device has
     * @param cursor the next unit of a sequential pattern, which a queue's jobs share
     */
    PlainJob(Workload workload, long bufferOffsetBytes, long unitCount, AtomicLong cursor, long seed) {
        super(bufferOffsetBytes, workload.ioBytes(), seed);
        this.random = workload.access().random;
        this.mixed = workload.access() == Access.RANDRW;
        this.write = workload.access().writes;
        this.unitCount = unitCount;
        this.cursor = cursor;
    }

    @Override
    boolean advance() {
        if (random) {
            long bits = nextRandom();
            offsetBytes = below(unitCount, bits) * lengthBytes;
            if (mixed) {
                write = (bits & 1) != 0;
            }
        } else {
            offsetBytes = cursor.getAndIncrement() % unitCount * lengthBytes;
        }
        return true;
    }
}
