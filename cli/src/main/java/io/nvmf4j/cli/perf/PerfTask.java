package io.nvmf4j.cli.perf;

/**
 * One unit of queue depth: a series of I/Os, one at a time, that use one range of a buffer. The thread that saw the
 * last I/O complete owns the task. It owns the range too, except while an I/O is in flight.
 */
abstract class PerfTask {
    /** The increment of SplitMix64: 2^64 divided by the golden ratio. */
    static final long GOLDEN = 0x9E37_79B9_7F4A_7C15L;

    final long bufferOffsetBytes;
    final int lengthBytes;

    // The current I/O, which advance() chooses.
    long offsetBytes;
    boolean write;
    long startNanos;

    private long randomState;

    PerfTask(long bufferOffsetBytes, int lengthBytes, long seed) {
        this.bufferOffsetBytes = bufferOffsetBytes;
        this.lengthBytes = lengthBytes;
        this.randomState = seed;
    }

    /** Chooses and prepares the next I/O. Returns false if there is none. */
    abstract boolean advance();

    /** Called when the operation has succeeded. */
    void succeeded() {}

    /** SplitMix64. Its state is a field here, because a generator object would cost each task another cache line. */
    final long nextRandom() {
        randomState += GOLDEN;
        return mix(randomState);
    }

    static long mix(long value) {
        long bits = (value ^ value >>> 30) * 0xBF58_476D_1CE4_E5B9L;
        bits = (bits ^ bits >>> 27) * 0x94D0_49BB_1331_11EBL;
        return bits ^ bits >>> 31;
    }

    /** Maps random bits to a number below the bound, without a division. The result depends on the high bits. */
    static long below(long bound, long randomBits) {
        return Math.unsignedMultiplyHigh(randomBits, bound);
    }

    @Override
    public final String toString() {
        return "the " + (write ? "write" : "read") + " of " + lengthBytes + " bytes at offset " + offsetBytes;
    }
}
