package io.nvmf4j.initiator.internal.io;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.initiator.internal.controller.Association;
import io.nvmf4j.initiator.internal.model.DeviceGeometry;
import io.nvmf4j.initiator.internal.model.IoType;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.nvm.Copy;
import io.nvmf4j.proto.nvm.Io;
import io.nvmf4j.proto.nvm.ReservationRequest;
import io.nvmf4j.proto.nvm.ReservationStatus;
import java.util.Objects;

/** Builds the NVMe commands of one queue pair, directly in the transport's slots. The channel's thread owns it. */
final class CommandBuilder {
    private final DeviceGeometry limits;
    private final Region payloads;
    private final long firstPayloadOffset;
    private final Region zeroes;
    private final int nsid;
    private final int blockShift;
    private final int transferBytes;
    private int zeroesBytes;
    private int discardBytes;

    CommandBuilder(Association association, IoChannel channel) {
        this.limits = association.controller.geometryOf(association.namespace);
        this.payloads = channel.payloads;
        this.firstPayloadOffset = IoChannel.payloadBytes(association.pathIndex, channel.entries);
        this.zeroes = channel.zeroes;
        this.nsid = association.namespace.nsid();
        this.blockShift = Integer.numberOfTrailingZeros(limits.blockSize());
        this.transferBytes = limits.maxTransferBytes();
        this.zeroesBytes = limits.maxZeroesBytes();
        this.discardBytes = limits.maxDiscardBytes();
    }

    boolean supports(IoRequest request) {
        return switch (request.type) {
            case READ, WRITE, WRITE_DURABLY, FLUSH, WRITE_ZEROES -> true;
            case DISCARD -> discardBytes != 0;
            case COMPARE -> limits.supportsCompare();
            case COMPARE_AND_WRITE -> request.lengthBytes <= 2L * limits.maxCompareAndWriteBytes();
            case COPY -> limits.supportsCopy();
            case RESERVE, REPORT_RESERVATIONS -> limits.supportsReservations();
        };
    }

    /**
     * Stops using a command that the target advertised and then refused, as Linux does on some filesystems.
     *
     * @return false if the request cannot be served without that command
     */
    boolean stopUsing(int opcode) {
        zeroesBytes = opcode == Opcode.WRITE_ZEROES ? 0 : zeroesBytes;
        discardBytes = opcode == Opcode.DATASET_MANAGEMENT ? 0 : discardBytes;
        return opcode == Opcode.WRITE_ZEROES || opcode == Opcode.DATASET_MANAGEMENT;
    }

    /** Builds the command that begins {@code startBytes} into the request, and returns how many bytes it covers. */
    int build(Slot slot, IoRequest request, long startBytes, long leftBytes) {
        return switch (request.type) {
            case READ -> transfer(slot, Opcode.READ, request, startBytes, leftBytes);
            case WRITE, WRITE_DURABLY -> transfer(slot, Opcode.WRITE, request, startBytes, leftBytes);
            case COMPARE -> transfer(slot, Opcode.COMPARE, request, startBytes, leftBytes);
            case COMPARE_AND_WRITE -> fused(slot, request, Command.FUSE_FIRST);
            case FLUSH -> flush(slot);
            case DISCARD -> deallocate(slot, block(request.offsetBytes + startBytes), leftBytes);
            case WRITE_ZEROES -> writeZeroes(slot, block(request.offsetBytes + startBytes), leftBytes);
            case COPY -> copy(slot, request, startBytes, leftBytes);
            case RESERVE -> reserve(slot, Objects.requireNonNull(request.reservation));
            case REPORT_RESERVATIONS -> reportReservations(slot, request);
        };
    }

    /** Builds one command of a fused Compare and Write. Each has half of the request's memory as its data. */
    int fused(Slot slot, IoRequest request, int fuse) {
        int lengthBytes = (int) request.lengthBytes / 2;
        boolean isCompare = fuse == Command.FUSE_FIRST;
        int opcode = isCompare ? Opcode.COMPARE : Opcode.WRITE;
        Io.blocks(slot.command, opcode, nsid, block(request.offsetBytes), lengthBytes >> blockShift, false)
                .fuse(fuse);
        setData(slot, request, isCompare ? 0 : lengthBytes, lengthBytes);
        return (int) request.lengthBytes;
    }

    int flush(Slot slot) {
        slot.command.reset(Opcode.FLUSH, nsid);
        slot.data.clear();
        return 0;
    }

    private int transfer(Slot slot, int opcode, IoRequest request, long startBytes, long leftBytes) {
        int lengthBytes = (int) Math.min(leftBytes, transferBytes);
        boolean fua = request.type == IoType.WRITE_DURABLY;
        Io.blocks(slot.command, opcode, nsid, block(request.offsetBytes + startBytes), lengthBytes >> blockShift, fua);
        setData(slot, request, startBytes, lengthBytes);
        return lengthBytes;
    }

    private int deallocate(Slot slot, long firstBlock, long leftBytes) {
        int lengthBytes = (int) Math.min(leftBytes, discardBytes);
        Io.putRange(payloads.segment(), payloadOffset(slot), firstBlock, lengthBytes >> blockShift);
        Io.deallocate(slot.command, nsid, 1);
        slot.data.set(payloads, payloadOffset(slot), Io.RANGE_BYTES);
        return lengthBytes;
    }

    private int writeZeroes(Slot slot, long firstBlock, long leftBytes) {
        if (zeroesBytes > 0) {
            int lengthBytes = (int) Math.min(leftBytes, zeroesBytes);
            Io.blocks(slot.command, Opcode.WRITE_ZEROES, nsid, firstBlock, lengthBytes >> blockShift, false);
            slot.data.clear();
            return lengthBytes;
        }
        int lengthBytes = (int) Math.min(leftBytes, Math.min(zeroes.sizeBytes(), transferBytes));
        Io.blocks(slot.command, Opcode.WRITE, nsid, firstBlock, lengthBytes >> blockShift, false);
        slot.data.set(zeroes, 0, lengthBytes);
        return lengthBytes;
    }

    private int copy(Slot slot, IoRequest request, long startBytes, long leftBytes) {
        int lengthBytes = (int) Math.min(leftBytes, limits.maxCopyBytes());
        long source = block(request.sourceOffsetBytes + startBytes);
        Copy.putRange(payloads.segment(), payloadOffset(slot), source, lengthBytes >> blockShift);
        Copy.command(slot.command, nsid, block(request.offsetBytes + startBytes), 1, false);
        slot.data.set(payloads, payloadOffset(slot), Copy.RANGE_BYTES);
        return lengthBytes;
    }

    private int reserve(Slot slot, ReservationRequest reservation) {
        long offset = payloadOffset(slot);
        slot.data.set(payloads, offset, reservation.writeTo(slot.command, nsid, payloads.segment(), offset));
        if (reservation.action() == ReservationRequest.Action.REGISTER && limits.persistsReservations()) {
            ReservationRequest.askToPersist(slot.command);
        }
        return 0;
    }

    /** A report is never split, so the command covers the whole request even if it fills less of its memory. */
    private int reportReservations(Slot slot, IoRequest request) {
        int lengthBytes = (int) Math.min(request.lengthBytes, transferBytes);
        ReservationStatus.command(slot.command, nsid, lengthBytes);
        setData(slot, request, 0, lengthBytes);
        return (int) request.lengthBytes;
    }

    private long block(long offsetBytes) {
        return offsetBytes >> blockShift;
    }

    private long payloadOffset(Slot slot) {
        return firstPayloadOffset + IoChannel.payloadBytes(1, slot.index);
    }

    private static void setData(Slot slot, IoRequest request, long startBytes, int lengthBytes) {
        slot.data.set(Objects.requireNonNull(request.region), request.memoryOffsetBytes + startBytes, lengthBytes);
    }
}
