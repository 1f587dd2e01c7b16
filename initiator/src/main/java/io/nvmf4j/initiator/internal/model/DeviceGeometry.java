package io.nvmf4j.initiator.internal.model;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.initiator.Geometry;
import io.nvmf4j.proto.admin.IdentifyController;
import io.nvmf4j.proto.admin.IdentifyNamespace;
import io.nvmf4j.proto.nvm.Io;
import java.lang.foreign.MemorySegment;

/**
 * A namespace's size, and the commands that one controller supports on it. Each maximum is the most bytes for one
 * command, or 0 if the controller lacks that command.
 */
public record DeviceGeometry(
        long sizeBytes,
        int blockSize,
        boolean readOnly,
        int maxTransferBytes,
        int maxZeroesBytes,
        int maxDiscardBytes,
        int maxCopyBytes,
        int maxCompareAndWriteBytes,
        boolean supportsCompare,
        boolean supportsReservations,
        boolean persistsReservations)
        implements Geometry {
    /** A device has this until its first controller is connected. */
    public static final DeviceGeometry UNKNOWN = new DeviceGeometry(0, 512, true, 0, 0, 0, 0, 0, false, false, false);

    /** The expected data and its replacement must fit together in one bounce buffer. */
    public static final int MAX_COMPARE_AND_WRITE_BYTES = 16 * Region.PAGE_BYTES;

    /** A discard of this size ends within a command timeout. */
    private static final int MAX_DISCARD_BYTES = 1 << 30;

    /** {@code commandSet} is the NVM Command Set's own Identify Controller data. */
    public static DeviceGeometry of(
            IdentifiedController info, MemorySegment commandSet, IdentifiedNamespace namespace) {
        MemorySegment controller = info.page();
        MemorySegment page = namespace.page();
        int blockSize = namespace.blockSize();
        int transferBytes = info.usableTransferBytes();

        long statedZeroes = info.limitBytes(IdentifyController.WZSL.getInt(commandSet));
        long zeroesBytes = Math.min(statedZeroes == 0 ? transferBytes : statedZeroes, Io.MAX_BLOCK_COUNT * 512L);
        long statedDiscard = IdentifyController.DMRSL.get(commandSet) * blockSize;
        long discardBytes = statedDiscard == 0 ? MAX_DISCARD_BYTES : Math.min(statedDiscard, MAX_DISCARD_BYTES);

        boolean compares = IdentifyController.ONCS.has(controller, IdentifyController.ONCS_COMPARE);
        boolean fuses = IdentifyController.FUSES.has(controller, IdentifyController.FUSES_COMPARE_AND_WRITE);
        boolean hasOwnUnit = IdentifyNamespace.NSFEAT.has(page, IdentifyNamespace.NSFEAT_OWN_ATOMIC_UNITS);
        long ownUnit = hasOwnUnit ? IdentifyNamespace.NACWU.get(page) : 0;
        long unitBytes = (1 + (ownUnit != 0 ? ownUnit : IdentifyController.ACWU.get(controller))) * blockSize;

        // A copy is limited like a write, since a full queue of copies must also end within a command timeout.
        boolean copies = IdentifyController.ONCS.has(controller, IdentifyController.ONCS_COPY);
        long copyBlocks = Math.min(IdentifyNamespace.MSSRL.get(page), IdentifyNamespace.MCL.get(page));

        boolean reserves = IdentifyController.ONCS.has(controller, IdentifyController.ONCS_RESERVATIONS);
        int rescap = reserves ? IdentifyNamespace.RESCAP.getInt(page) : 0;
        return new DeviceGeometry(
                namespace.sizeBytes(),
                blockSize,
                namespace.readOnly(),
                transferBytes,
                info.supportsWriteZeroes() ? (int) zeroesBytes & -blockSize : 0,
                info.supportsDiscard() ? (int) discardBytes : 0,
                copies ? (int) Math.min(copyBlocks * blockSize, transferBytes) : 0,
                compares && fuses ? (int) Math.min(unitBytes, Math.min(transferBytes, MAX_COMPARE_AND_WRITE_BYTES)) : 0,
                compares,
                (rescap & IdentifyNamespace.RESCAP_ALL_TYPES) != 0,
                (rescap & IdentifyNamespace.RESCAP_PERSISTENCE) != 0);
    }

    @Override
    public boolean supportsCopy() {
        return maxCopyBytes != 0;
    }

    /** Throws unless the range is whole blocks within the device. */
    public void check(long offsetBytes, long lengthBytes) {
        if (((offsetBytes | lengthBytes) & (Long.MIN_VALUE | blockSize - 1)) != 0
                || lengthBytes > sizeBytes - offsetBytes) {
            throw badRange(offsetBytes, lengthBytes);
        }
    }

    public void checkCompareAndWrite(long offsetBytes, long lengthBytes) {
        check(offsetBytes, lengthBytes);
        int maxBytes = maxCompareAndWriteBytes != 0 ? maxCompareAndWriteBytes : MAX_COMPARE_AND_WRITE_BYTES;
        if (lengthBytes == 0 || lengthBytes > maxBytes) {
            throw new IllegalArgumentException("a compare-and-write cannot be split, so its length must be from "
                    + blockSize + " to " + maxBytes + " bytes, not " + lengthBytes);
        }
    }

    public void checkCopy(long sourceBytes, long destinationBytes, long lengthBytes) {
        check(sourceBytes, lengthBytes);
        check(destinationBytes, lengthBytes);
        if (Math.abs(sourceBytes - destinationBytes) < lengthBytes) {
            throw new IllegalArgumentException("the " + lengthBytes + " bytes at offsets " + sourceBytes + " and "
                    + destinationBytes + " overlap: copy them in shorter steps, or read and write them");
        }
    }

    private IllegalArgumentException badRange(long offsetBytes, long lengthBytes) {
        String range = "offset " + offsetBytes + " and length " + lengthBytes;
        return new IllegalArgumentException(
                ((offsetBytes | lengthBytes) & blockSize - 1) != 0
                        ? range + " must both be multiples of the block size, " + blockSize + " bytes"
                        : range + " do not lie within the device, which has " + sizeBytes + " bytes");
    }
}
