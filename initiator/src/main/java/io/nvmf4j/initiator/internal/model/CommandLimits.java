package io.nvmf4j.initiator.internal.model;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.proto.IdentifyController;
import io.nvmf4j.proto.IdentifyNamespace;
import io.nvmf4j.proto.Io;
import java.lang.foreign.MemorySegment;

/**
 * Which commands a controller supports on a namespace, and how much each may cover. A length is the most bytes for one
 * command, or 0 if the controller lacks that command.
 */
public record CommandLimits(
        int transferBytes,
        int zeroesBytes,
        int discardBytes,
        boolean compares,
        int compareAndWriteBytes,
        int copyBytes,
        boolean reserves,
        boolean persistsReservations) {
    public static final CommandLimits NONE = new CommandLimits(0, 0, 0, false, 0, 0, false, false);

    /** This also applies to a target that reports no limit, since some have one all the same. */
    public static final int MAX_TRANSFER_BYTES = 1 << 20;

    /** The expected data and its replacement must fit together in one bounce buffer. */
    public static final int MAX_COMPARE_AND_WRITE_BYTES = 16 * Region.PAGE_BYTES;

    /** A discard of this size ends within a command timeout. */
    private static final int MAX_DISCARD_BYTES = 1 << 30;

    /** {@code commandSet} is the NVM Command Set's own Identify Controller data. */
    public static CommandLimits of(IdentifiedController info, MemorySegment commandSet, IdentifiedNamespace namespace) {
        MemorySegment controller = info.page();
        MemorySegment page = namespace.page();
        int blockSize = namespace.blockSize();
        int transferBytes = transferBytes(info);
        long statedZeroes = info.limitBytes(IdentifyController.WZSL.getInt(commandSet));
        long zeroesBytes = Math.min(statedZeroes == 0 ? transferBytes : statedZeroes, Io.MAX_BLOCK_COUNT * 512L);
        long statedDiscard = IdentifyController.DMRSL.get(commandSet) * blockSize;
        long discardBytes = statedDiscard == 0 ? MAX_DISCARD_BYTES : Math.min(statedDiscard, MAX_DISCARD_BYTES);
        boolean compares = IdentifyController.ONCS.has(controller, IdentifyController.ONCS_COMPARE);
        boolean fuses = IdentifyController.FUSES.has(controller, IdentifyController.FUSES_COMPARE_AND_WRITE);
        boolean hasOwnUnit = IdentifyNamespace.NSFEAT.has(page, IdentifyNamespace.NSFEAT_OWN_ATOMIC_UNITS);
        long ownUnit = hasOwnUnit ? IdentifyNamespace.NACWU.get(page) : 0;
        long pairBytes = (1 + (ownUnit != 0 ? ownUnit : IdentifyController.ACWU.get(controller))) * blockSize;
        boolean copies = IdentifyController.ONCS.has(controller, IdentifyController.ONCS_COPY);
        long copyBlocks = Math.min(IdentifyNamespace.MSSRL.get(page), IdentifyNamespace.MCL.get(page));
        boolean reserves = IdentifyController.ONCS.has(controller, IdentifyController.ONCS_RESERVATIONS);
        int rescap = reserves ? IdentifyNamespace.RESCAP.getInt(page) : 0;
        return new CommandLimits(
                transferBytes,
                info.supportsWriteZeroes() ? (int) zeroesBytes & -blockSize : 0,
                info.supportsDiscard() ? (int) discardBytes : 0,
                compares,
                compares && fuses ? (int) Math.min(pairBytes, Math.min(transferBytes, MAX_COMPARE_AND_WRITE_BYTES)) : 0,
                // A copy is no longer than a write, since a full queue of copies must also end within a command
                // timeout.
                copies ? (int) Math.min(copyBlocks * blockSize, transferBytes) : 0,
                (rescap & IdentifyNamespace.RESCAP_ALL_TYPES) != 0,
                (rescap & IdentifyNamespace.RESCAP_PERSISTENCE) != 0);
    }

    public static int transferBytes(IdentifiedController info) {
        long stated = info.maxTransferBytes();
        return (int) (stated == 0 ? MAX_TRANSFER_BYTES : Math.min(stated, MAX_TRANSFER_BYTES));
    }
}
