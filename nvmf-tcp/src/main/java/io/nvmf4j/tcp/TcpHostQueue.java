package io.nvmf4j.tcp;

import io.nvmf4j.core.collect.IntQueue;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.core.transport.HostQueue;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.HostSlot;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.proto.Completion;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Sgl;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.TcpPdu;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** A host's end of a connection. Its reactor's thread owns it; the slots' data is touched only inside the gate. */
final class TcpHostQueue extends TcpQueue implements HostQueue {
    static final String SESSION_CLOSED = "the controller's connections were closed";

    private static final class TcpSlot extends HostSlot {
        boolean damaged;

        /** Data received, or queued for sending. */
        int movedBytes;

        /** Where the range of the last R2T ends, and its tag. */
        int requestedBytes;

        int tag;

        /** The sender's position after this slot's last PDU. */
        long queuedUntil;

        TcpSlot(int index) {
            super(index);
        }
    }

    private final Handler handler;
    private final Runnable onDestroyed;
    private final BufferAccessGuard gate;
    private final TcpSlot[] slots;
    private final int queueId;
    private final int inCapsuleBytes;
    private final int maxDataBytes;

    /** Slots whose R2T needs a further PDU once the last has left. */
    private final IntQueue continuing;

    private int receivingIndex;
    private boolean dataImpliesSuccess;

    TcpHostQueue(
            Reactor owner, HostLink link, HostSession.QueueSettings settings, Handler handler, Runnable onDestroyed)
            throws IOException {
        super(owner, link.socket(), link.framing(), settings.entries() - 1);
        this.handler = handler;
        this.onDestroyed = onDestroyed;
        gate = link.gate();
        maxDataBytes = link.maxDataBytes();
        queueId = settings.queueId();
        inCapsuleBytes = queueId == 0 ? TcpPdu.ADMIN_IN_CAPSULE_BYTES : settings.inCapsuleBytes();
        slots = new TcpSlot[settings.entries() - 1];
        Arrays.setAll(slots, TcpSlot::new);
        continuing = new IntQueue(slots.length);
    }

    @Override
    public int slotCount() {
        return slots.length;
    }

    @Override
    public Slot slot(int index) {
        return slots[index];
    }

    @Override
    public void send(Slot given) {
        if (!isOpen()) {
            return;
        }
        TcpSlot slot = slots[given.index];
        if (slot.outstanding) {
            throw new IllegalStateException("slot " + slot.index + " already has a command outstanding");
        }
        int lengthBytes = slot.data.lengthBytes();
        int limitBytes = slot.command.isFabrics() ? TcpPdu.ADMIN_IN_CAPSULE_BYTES : inCapsuleBytes;
        boolean inCapsule = lengthBytes > 0 && lengthBytes <= limitBytes && slot.command.sendsData();
        slot.assignCommandId();
        slot.command.sgl(inCapsule ? Sgl.IN_CAPSULE : Sgl.TRANSPORT, lengthBytes);
        slot.outstanding = true;
        slot.damaged = false;
        slot.movedBytes = inCapsule ? lengthBytes : 0;
        slot.requestedBytes = slot.movedBytes;
        if (!inCapsule) {
            sender.command(slot.command, slot.data, 0);
        } else if (enterMemory()) {
            sender.command(slot.command, slot.data, lengthBytes);
            leaveMemory();
        }
        slot.queuedUntil = sender.queuedBytes();
        sendSoon();
    }

    @Override
    public void disconnect() {
        end(false);
    }

    @Override
    public void destroy() {
        onDestroyed.run();
    }

    @Override
    void onHeader(MemorySegment pdu, long at, long dataBytes) throws PduException {
        switch (TcpPdu.type(pdu, at)) {
            case TcpPdu.RESPONSE -> onResponse(pdu, at + TcpPdu.COMMON_BYTES);
            case TcpPdu.C2H_DATA -> onTargetData(pdu, at, dataBytes);
            default -> onReadyToTransfer(pdu, at);
        }
    }

    @Override
    void onData(int lengthBytes, boolean intact) {
        TcpSlot slot = slots[receivingIndex];
        slot.movedBytes += lengthBytes;
        slot.damaged |= !intact;
        if (dataImpliesSuccess) {
            slot.completion.set(0, 0, queueId, slot.commandId(), Status.SUCCESS);
            complete(slot);
        }
    }

    @Override
    boolean hasSent() {
        return !continuing.isEmpty() && slots[continuing.peek()].queuedUntil <= sender.sentBytes();
    }

    @Override
    void onSent() {
        while (isOpen() && hasSent()) {
            sendData(slots[continuing.remove()]);
        }
    }

    @Override
    void onClosed(@Nullable String reason, DisconnectKind kind) {
        try {
            if (reason != null) {
                handler.onDisconnected(reason);
            }
        } finally {
            handler.onDrained();
        }
    }

    @Override
    boolean enterMemory() {
        if (gate.enter()) {
            return true;
        }
        lose(SESSION_CLOSED);
        return false;
    }

    @Override
    void leaveMemory() {
        gate.leave();
    }

    private void onResponse(MemorySegment pdu, long at) throws PduException {
        TcpSlot slot = awaiting(Completion.commandIdAt(pdu, at), TcpPdu.RESPONSE_ID_AT);
        if (Status.isSuccess(slot.completion.readFrom(pdu, at).status())) {
            // A target may need only a part of some commands' data, such as a list of ranges, but all of a write's.
            boolean write = queueId != 0 && slot.command.opcode() == Opcode.WRITE;
            if (write || !slot.command.sendsData()) {
                checkWhole(slot, slot.movedBytes);
            }
        }
        complete(slot);
    }

    private void onTargetData(MemorySegment pdu, long at, long dataBytes) throws PduException {
        TcpSlot slot = awaiting(TcpPdu.commandId(pdu, at), TcpPdu.COMMAND_ID_AT);
        if (slot.command.sendsData()) {
            throw PduException.of(TcpPdu.SEQUENCE_ERROR, "data for " + slot.command + ", which reads none");
        }
        PduFraming.checkData(pdu, at, dataBytes, slot.movedBytes, slot.data.lengthBytes());
        int flags = TcpPdu.flags(pdu, at);
        dataImpliesSuccess = (flags & TcpPdu.SUCCESS) != 0;
        if (dataImpliesSuccess) {
            if ((flags & TcpPdu.LAST) == 0) {
                throw PduException.field(TcpPdu.FLAGS_AT, "the success flag on data that is not the last");
            }
            checkWhole(slot, slot.movedBytes + dataBytes);
        }
        receivingIndex = slot.index;
        receiver.expect(slot.data, slot.movedBytes, (int) dataBytes);
    }

    private void onReadyToTransfer(MemorySegment pdu, long at) throws PduException {
        TcpSlot slot = awaiting(TcpPdu.commandId(pdu, at), TcpPdu.COMMAND_ID_AT);
        if (!slot.command.sendsData()) {
            throw PduException.of(TcpPdu.SEQUENCE_ERROR, "an R2T for " + slot.command + ", which writes nothing");
        }
        PduFraming.checkRange(pdu, at, slot.movedBytes, slot.data.lengthBytes());
        slot.requestedBytes = slot.movedBytes + (int) TcpPdu.lengthBytes(pdu, at);
        slot.tag = TcpPdu.tag(pdu, at);
        sendData(slot);
    }

    private void sendData(TcpSlot slot) {
        if (!enterMemory()) {
            return;
        }
        int bytes = Math.min(slot.requestedBytes - slot.movedBytes, maxDataBytes);
        boolean last = slot.movedBytes + bytes == slot.requestedBytes;
        sender.data(
                TcpPdu.H2C_DATA, last ? TcpPdu.LAST : 0, slot.commandId(), slot.tag, slot.data, slot.movedBytes, bytes);
        leaveMemory();
        slot.movedBytes += bytes;
        slot.queuedUntil = sender.queuedBytes();
        if (!last) {
            continuing.add(slot.index);
        }
        sendSoon();
    }

    /** The slot of a command on which it is the target's move, so that the sender no longer borrows its data. */
    private TcpSlot awaiting(int commandId, int fieldAt) throws PduException {
        TcpSlot slot = HostSlot.findOutstanding(slots, commandId);
        if (slot == null) {
            throw PduException.field(fieldAt, "a PDU for the command id " + commandId + ", which is not outstanding");
        }
        if (slot.queuedUntil > sender.sentBytes() || slot.movedBytes < slot.requestedBytes) {
            throw PduException.of(TcpPdu.SEQUENCE_ERROR, "a PDU for " + slot.command + ", which is still being sent");
        }
        return slot;
    }

    private static void checkWhole(TcpSlot slot, long movedBytes) throws PduException {
        if (movedBytes != slot.data.lengthBytes()) {
            throw PduException.of(
                    TcpPdu.SEQUENCE_ERROR,
                    "success for " + slot.command + " after only " + movedBytes + " of its " + slot.data.lengthBytes()
                            + " bytes");
        }
    }

    private void complete(TcpSlot slot) {
        Completion completion = slot.completion;
        if (slot.damaged && Status.isSuccess(completion.status())) {
            completion.set(0, completion.queueHead(), queueId, slot.commandId(), Status.TRANSIENT_TRANSPORT_ERROR);
        }
        slot.outstanding = false;
        handler.onResponse(slot);
    }
}
