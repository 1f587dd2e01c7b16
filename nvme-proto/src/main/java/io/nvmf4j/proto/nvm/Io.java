package io.nvmf4j.proto.nvm;

import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Wire;
import java.lang.foreign.MemorySegment;

/** Builds and reads Read, Write, Compare, Write Zeroes and Dataset Management (NVM Command Set, by those titles). */
public final class Io {
    /** The most blocks that NLB can hold. */
    public static final int MAX_BLOCK_COUNT = 1 << 16;

    public static final int RANGE_BYTES = 16;
    public static final int MAX_RANGES = 256;

    private static final long FORCE_UNIT_ACCESS = 1 << 30;
    private static final int RANGES_DEALLOCATE = 1 << 2;

    private Io() {}

    /** Read, Write or Write Zeroes. */
    public static Command blocks(
            Command command, int opcode, int nsid, long firstBlock, int blockCount, boolean durable) {
        return command.reset(opcode, nsid)
                .dwords10And11(firstBlock)
                .dwords12And13(blockCount - 1 | (durable ? FORCE_UNIT_ACCESS : 0));
    }

    /** SLBA, which is unsigned. */
    public static long firstBlock(Command command) {
        return command.dwords10And11();
    }

    /** NLB. */
    public static int blockCount(Command command) {
        return (command.dword12() & 0xFFFF) + 1;
    }

    /** FUA. */
    public static boolean isDurable(Command command) {
        return (command.dword12() & FORCE_UNIT_ACCESS) != 0;
    }

    /** Dataset Management with the deallocate attribute. */
    public static Command deallocate(Command command, int nsid, int rangeCount) {
        return command.reset(Opcode.DATASET_MANAGEMENT, nsid).dwords10And11(rangeCount - 1, RANGES_DEALLOCATE);
    }

    /** NR of Dataset Management. */
    public static int rangeCount(Command command) {
        return (command.dword10() & 0xFF) + 1;
    }

    /** AD of Dataset Management. */
    public static boolean deallocatesRanges(Command command) {
        return (command.dword11() & RANGES_DEALLOCATE) != 0;
    }

    public static void putRange(MemorySegment data, long atBytes, long firstBlock, long blockCount) {
        data.set(Wire.LE32, atBytes, 0);
        data.set(Wire.LE32, atBytes + 4, (int) blockCount);
        data.set(Wire.LE64, atBytes + 8, firstBlock);
    }

    public static long rangeBlockCount(MemorySegment data, long atBytes) {
        return Integer.toUnsignedLong(data.get(Wire.LE32, atBytes + 4));
    }

    public static long rangeFirstBlock(MemorySegment data, long atBytes) {
        return data.get(Wire.LE64, atBytes + 8);
    }
}
