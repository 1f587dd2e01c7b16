package io.nvmf4j.cli.perf;

/**
 * A series of operations, one at a time, on one range of a buffer. It belongs to whichever thread saw its last operation
 * end, and that range does too, except while an operation is in flight.
 */
abstract class Job {
    /** The increment of SplitMix64: 2^64 divided by the golden ratio. */
    static final long GOLDEN = 0x9E37_79B9_7F4A_7C15L;

    final long bufferOffsetBytes;
    final int lengthBytes;

    // The operation that advance chose.
    long offsetBytes;
    boolean write;
    long startNanos;

    private long randomState;

    Job(long bufferOffsetBytes, int lengthBytes, long seed) {
        this.bufferOffsetBytes = bufferOffsetBytes;
        this.lengthBytes = lengthBytes;
        this.randomState = seed;
    }

    /** Chooses and prepares the next operation. False if there is none. */
    abstract boolean advance();

    /** Called when the operation has succeeded. */
    void succeeded() {}

    /** SplitMix64, held here because a generator object for each job would cost a further cache line. */
    final long nextRandom() {
        randomState += GOLDEN;
        return mix(randomState);
    }

    static long mix(long value) {
        long bits = (value ^ value >>> 30) * 0xBF58_476D_1CE4_E5B9L;
        bits = (bits ^ bits >>> 27) * 0x94D0_49BB_1331_11EBL;
        return bits ^ bits >>> 31;
    }

    /** Maps random bits to a number below the bound, without a division. The low bits hardly matter to it. */
    static long below(long bound, long randomBits) {
        return Math.unsignedMultiplyHigh(randomBits, bound);
    }

    @Override
    public final String toString() {
        return "the " + (write ? "write" : "read") + " of " + lengthBytes + " bytes at offset " + offsetBytes;
    }
}
