package io.nvmf4j.cli.perf;

import io.nvmf4j.cli.perf.Workload.Access;
import java.util.concurrent.atomic.AtomicLong;

/** A task that reads or writes anywhere on the device, and does not check the data. */
final class PlainTask extends PerfTask {
    private final boolean random;
    private final boolean mixed;
    private final long unitCount;
    private final AtomicLong cursor;

    /**
     * @param unitCount the device's size divided by the I/O size
     * @param cursor the next unit of a sequential pattern, shared by the tasks of one queue
     */
    PlainTask(Workload workload, long bufferOffsetBytes, long unitCount, AtomicLong cursor, long seed) {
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
