package io.nvmf4j.interop.sim.storage;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.MemorySegment;

/**
 * The contents of a block: one repeated number, which encodes the call that wrote it and its intended disk and block.
 */
public final class BlockValues {
    /** Few, so that calls collide. */
    public static final int COUNT = 12;

    /** What a disk may grow to. */
    static final int MAX_COUNT = 16;

    static final long ZEROES = 0;

    /** What a block that does not repeat one number reads as. */
    static final long GARBAGE = -1;

    private BlockValues() {}

    /** Call 0 stands for what the disk held at first. */
    static long value(int call, int disk, int block) {
        return (long) call << 32 | disk << 8 | block;
    }

    static int callOf(long value) {
        return (int) (value >> 32);
    }

    static boolean belongsAt(long value, int disk, int block) {
        return value == ZEROES || (value > 0 && (int) value == (disk << 8 | block));
    }

    public static void fill(MemorySegment block, long value) {
        block.set(JAVA_LONG_UNALIGNED, 0, value);
        for (long done = Long.BYTES; done < block.byteSize(); done *= 2) {
            MemorySegment.copy(block, 0, block, done, Math.min(done, block.byteSize() - done));
        }
    }

    public static long read(MemorySegment block) {
        long size = block.byteSize();
        boolean repeats = MemorySegment.mismatch(block, 0, size - Long.BYTES, block, Long.BYTES, size) < 0;
        return repeats ? block.get(JAVA_LONG_UNALIGNED, 0) : GARBAGE;
    }

    static String describe(long value) {
        if (value < 0) {
            return value == GARBAGE ? "garbage" : "the contents of a returned buffer";
        }
        return value == ZEROES
                ? "zeroes"
                : "the data of call " + callOf(value) + " for block " + (value & 0xFF) + " of disk "
                        + ((int) value >> 8);
    }
}
