package io.nvmf4j.initiator.internal.model;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.proto.IdentifyController;
import io.nvmf4j.proto.IdentifyNamespace;
import java.lang.foreign.MemorySegment;

/**
 * Which of the optional commands a controller offers on a namespace. A length is the most for one command, or 0 if it
 * lacks that command.
 */
public record SupportedCommands(
        boolean compares, int compareAndWriteBytes, int copyBytes, boolean reserves, boolean persistsReservations) {
    public static final SupportedCommands NONE = new SupportedCommands(false, 0, 0, false, false);

    /** The expected data and its replacement must fit together in one bounce buffer. */
    public static final int MAX_COMPARE_AND_WRITE_BYTES = 16 * Region.PAGE_BYTES;

    public static SupportedCommands of(IdentifiedController info, IdentifiedNamespace namespace) {
        MemorySegment page = namespace.page();
        long blockSize = namespace.blockSize();
        int transferBytes = CommandLimits.transferBytes(info);
        boolean compares = IdentifyController.ONCS.has(info.page(), IdentifyController.ONCS_COMPARE);
        boolean fuses =
                compares && IdentifyController.FUSES.has(info.page(), IdentifyController.FUSES_COMPARE_AND_WRITE);
        long ownUnit = IdentifyNamespace.NSFEAT.has(page, IdentifyNamespace.NSFEAT_OWN_ATOMIC_UNITS)
                ? IdentifyNamespace.NACWU.get(page)
                : 0;
        long pairBytes = (1 + (ownUnit != 0 ? ownUnit : IdentifyController.ACWU.get(info.page()))) * blockSize;
        long copyBlocks = Math.min(IdentifyNamespace.MSSRL.get(page), IdentifyNamespace.MCL.get(page));
        boolean copies = IdentifyController.ONCS.has(info.page(), IdentifyController.ONCS_COPY);
        int capabilities = IdentifyController.ONCS.has(info.page(), IdentifyController.ONCS_RESERVATIONS)
                ? IdentifyNamespace.RESCAP.getInt(page)
                : 0;
        return new SupportedCommands(
                compares,
                fuses ? (int) Math.min(pairBytes, Math.min(transferBytes, MAX_COMPARE_AND_WRITE_BYTES)) : 0,
                // No more than a write, since a full queue of them must end within a command timeout too.
                copies ? (int) Math.min(copyBlocks * blockSize, transferBytes) : 0,
                (capabilities & IdentifyNamespace.RESCAP_ALL_TYPES) != 0,
                (capabilities & IdentifyNamespace.RESCAP_PERSISTENCE) != 0);
    }
}
