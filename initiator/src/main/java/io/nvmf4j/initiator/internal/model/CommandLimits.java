package io.nvmf4j.initiator.internal.model;

import io.nvmf4j.proto.IdentifyController;
import io.nvmf4j.proto.Io;
import java.lang.foreign.MemorySegment;

/** The most bytes that one command may cover on a controller. 0 means that it lacks the command. */
public record CommandLimits(int transferBytes, int zeroesBytes, int discardBytes) {
    /** Also for a target that states no limit, since some have one all the same. */
    public static final int MAX_TRANSFER_BYTES = 1 << 20;

    /** Small enough to end within a command timeout. */
    private static final int MAX_DISCARD_BYTES = 1 << 30;

    public static CommandLimits of(IdentifiedController info, MemorySegment commandSet, int blockSize) {
        int transferBytes = transferBytes(info);
        long statedZeroes = info.limitBytes(IdentifyController.WZSL.getInt(commandSet));
        long zeroesBytes = Math.min(statedZeroes == 0 ? transferBytes : statedZeroes, Io.MAX_BLOCK_COUNT * 512L);
        long statedDiscard = IdentifyController.DMRSL.get(commandSet) * blockSize;
        long discardBytes = statedDiscard == 0 ? MAX_DISCARD_BYTES : Math.min(statedDiscard, MAX_DISCARD_BYTES);
        return new CommandLimits(
                transferBytes,
                info.supportsWriteZeroes() ? (int) zeroesBytes & -blockSize : 0,
                info.supportsDiscard() ? (int) discardBytes : 0);
    }

    public static int transferBytes(IdentifiedController info) {
        long stated = info.maxTransferBytes();
        return (int) (stated == 0 ? MAX_TRANSFER_BYTES : Math.min(stated, MAX_TRANSFER_BYTES));
    }
}
