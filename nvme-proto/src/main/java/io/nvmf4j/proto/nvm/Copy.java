package io.nvmf4j.proto.nvm;

import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Wire;
import java.lang.foreign.MemorySegment;

/** Builds and reads Copy commands with source ranges in format 0 (NVM Command Set, "Copy command"). */
public final class Copy {
    public static final int RANGE_BYTES = 32;

    private static final long FORCE_UNIT_ACCESS = 1 << 30;

    private Copy() {}

    public static Command command(Command command, int nsid, long firstBlock, int rangeCount, boolean durable) {
        return command.reset(Opcode.COPY, nsid)
                .dwords10And11(firstBlock)
                .dwords12And13(rangeCount - 1 | (durable ? FORCE_UNIT_ACCESS : 0));
    }

    /** SDLBA, which is unsigned. */
    public static long firstBlock(Command command) {
        return command.dwords10And11();
    }

    /** NR. */
    public static int rangeCount(Command command) {
        return (command.dword12() & 0xFF) + 1;
    }

    /** The format of the source ranges. */
    public static int format(Command command) {
        return command.dword12() >>> 8 & 0xF;
    }

    public static void putRange(MemorySegment data, long atBytes, long firstBlock, int blockCount) {
        data.set(Wire.LE64, atBytes, 0);
        data.set(Wire.LE64, atBytes + 8, firstBlock);
        data.set(Wire.LE64, atBytes + 16, blockCount - 1);
        data.set(Wire.LE64, atBytes + 24, 0);
    }

    public static long rangeFirstBlock(MemorySegment data, long atBytes) {
        return data.get(Wire.LE64, atBytes + 8);
    }

    public static int rangeBlockCount(MemorySegment data, long atBytes) {
        return Short.toUnsignedInt(data.get(Wire.LE16, atBytes + 16)) + 1;
    }
}
