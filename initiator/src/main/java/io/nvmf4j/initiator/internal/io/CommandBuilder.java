package io.nvmf4j.initiator.internal.io;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.initiator.internal.controller.Association;
import io.nvmf4j.initiator.internal.model.SupportedCommands;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Copy;
import io.nvmf4j.proto.Io;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.ReservationRequest;
import io.nvmf4j.proto.ReservationStatus;
import java.util.Objects;

/** Builds a link's commands for compares, copies and reservations. The lane's thread owns it. */
final class CommandBuilder {
    final SupportedCommands abilities;

    private final Region notes;
    private final int nsid;
    private final int blockShift;
    private final int transferBytes;

    CommandBuilder(Association association, Region notes) {
        this.abilities = SupportedCommands.of(association.info, association.namespace);
        this.notes = notes;
        this.nsid = association.namespace.nsid();
        this.blockShift = Integer.numberOfTrailingZeros(association.namespace.blockSize());
        this.transferBytes = association.limits.transferBytes();
    }

    /**
     * Builds the extent's next command, and returns how much of the extent that covers.
     *
     * @param half 0, or 1 for the Write of a compare-and-write
     * @param noteAt the slot's own place in the region for ranges and keys
     */
    int build(Slot slot, Extent extent, int half, long noteAt) {
        IoRequest request = extent.request();
        long firstBlock = request.offsetBytes + extent.nextBytes >> blockShift;
        long leftBytes = extent.endBytes - extent.nextBytes;
        switch (request.type) {
            case COMPARE -> {
                int lengthBytes = (int) Math.min(leftBytes, transferBytes);
                Io.blocks(slot.command, Opcode.COMPARE, nsid, firstBlock, lengthBytes >> blockShift, false);
                lend(slot, request, extent.nextBytes, lengthBytes);
                return lengthBytes;
            }
            case COMPARE_AND_WRITE -> {
                int lengthBytes = (int) leftBytes / 2;
                int opcode = half == 0 ? Opcode.COMPARE : Opcode.WRITE;
                Io.blocks(slot.command, opcode, nsid, firstBlock, lengthBytes >> blockShift, false)
                        .fuse(half == 0 ? Command.FUSE_FIRST : Command.FUSE_SECOND);
                lend(slot, request, (long) half * lengthBytes, lengthBytes);
            }
            case COPY -> {
                int lengthBytes = (int) Math.min(leftBytes, abilities.copyBytes());
                long source = request.sourceOffsetBytes + extent.nextBytes >> blockShift;
                Copy.putRange(notes.segment(), noteAt, source, lengthBytes >> blockShift);
                Copy.command(slot.command, nsid, firstBlock, 1, false);
                slot.data.set(notes, noteAt, Copy.RANGE_BYTES);
                return lengthBytes;
            }
            case RESERVE -> {
                ReservationRequest reservation = Objects.requireNonNull(request.reservation);
                slot.data.set(notes, noteAt, reservation.writeTo(slot.command, nsid, notes.segment(), noteAt));
                if (reservation.action() == ReservationRequest.Action.REGISTER && abilities.persistsReservations()) {
                    ReservationRequest.askToPersist(slot.command);
                }
            }
            case REPORT_RESERVATIONS -> {
                int lengthBytes = (int) Math.min(leftBytes, transferBytes);
                ReservationStatus.command(slot.command, nsid, lengthBytes);
                lend(slot, request, 0, lengthBytes);
            }
            default -> throw new IllegalArgumentException(request.type + " is not optional");
        }
        return (int) leftBytes;
    }

    private static void lend(Slot slot, IoRequest request, long startBytes, int lengthBytes) {
        slot.data.set(Objects.requireNonNull(request.region), request.memoryOffsetBytes + startBytes, lengthBytes);
    }
}
