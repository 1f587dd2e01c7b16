package io.nvmf4j.initiator.internal;

import io.nvmf4j.proto.IdentifyController;
import io.nvmf4j.proto.Io;
import java.lang.foreign.MemorySegment;

/** The most bytes that one command may cover on a controller. 0 means that it lacks the command. */
record Limits(int transferBytes, int zeroesBytes, int discardBytes) {
    /** Also for a target that states no limit, since some have one all the same. */
    static final int MAX_TRANSFER_BYTES = 1 << 20;

    /** Small enough to end within a command timeout. */
    private static final int MAX_DISCARD_BYTES = 1 << 30;

    static Limits of(ControllerReport controller, MemorySegment commandSet, int blockSize) {
        int transferBytes = transferBytes(controller);
        long statedZeroes = controller.limitBytes(IdentifyController.WZSL.getInt(commandSet));
        long zeroesBytes = Math.min(statedZeroes == 0 ? transferBytes : statedZeroes, Io.MAX_BLOCK_COUNT * 512L);
        long statedDiscard = IdentifyController.DMRSL.get(commandSet) * blockSize;
        long discardBytes = statedDiscard == 0 ? MAX_DISCARD_BYTES : Math.min(statedDiscard, MAX_DISCARD_BYTES);
        return new Limits(
                transferBytes,
                controller.supportsWriteZeroes() ? (int) zeroesBytes & -blockSize : 0,
                controller.supportsDiscard() ? (int) discardBytes : 0);
    }

    static int transferBytes(ControllerReport controller) {
        long stated = controller.maxTransferBytes();
        return (int) (stated == 0 ? MAX_TRANSFER_BYTES : Math.min(stated, MAX_TRANSFER_BYTES));
    }
}
