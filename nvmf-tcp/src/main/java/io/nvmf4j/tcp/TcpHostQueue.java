package io.nvmf4j.tcp;

import io.nvmf4j.core.collect.IntQueue;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.HostQueue;
import io.nvmf4j.core.transport.HostSession.QueueSettings;
import io.nvmf4j.core.transport.HostSlot;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.proto.Completion;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Sgl;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.fabrics.TcpPdu;
import io.nvmf4j.tcp.socket.TcpSocket;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/**
 * The host's side of an NVMe/TCP queue. Its reactor's thread owns it. It accesses the slots' data only while the
 * {@link BufferAccessGuard} allows. Data moves as in section 3.3.2 of the NVMe over TCP Transport Specification.
 */
final class TcpHostQueue extends TcpQueue implements HostQueue {
    static final String SESSION_CLOSED = "the controller's connections were closed";

    private static final class TcpSlot extends HostSlot {
        boolean digestError;

        /** Data received, or queued for sending. */
        int movedBytes;

        /** R2TO + R2TL of the last R2T. Its TTAG is in the next field. */
        int requestedBytes;

        int tag;

        /** The sender's {@code queuedBytes} just after this slot's last PDU. */
        long queuedUntil;

        TcpSlot(int index) {
            super(index);
        }
    }

    private final Handler handler;
    private final BufferAccessGuard guard = new BufferAccessGuard();
    private final TcpSlot[] slots;
    private final int queueId;
    private final int inCapsuleBytes;
    private final int maxDataBytes;

    /** Slots that need another H2CData PDU for their R2T, once the previous one has been sent. */
    private final IntQueue continuing;

    private int receivingIndex;
    private boolean dataImpliesSuccess;
    private volatile boolean destroyed;

    /** {@code maxDataBytes} is MAXH2CDATA: the most data that the target accepts in one H2CData PDU. */
    TcpHostQueue(
            Reactor owner,
            TcpSocket socket,
            PduFraming framing,
            int maxDataBytes,
            QueueSettings settings,
            Handler handler)
            throws IOException {
        super(owner, socket, framing, settings.entries() - 1, handler);
        this.handler = handler;
        this.maxDataBytes = maxDataBytes;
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
        slot.digestError = false;
        slot.movedBytes = inCapsule ? lengthBytes : 0;
        slot.requestedBytes = slot.movedBytes;
        if (!inCapsule) {
            sender.command(slot.command, slot.data, 0);
        } else if (beginBufferAccess()) {
            sender.command(slot.command, slot.data, lengthBytes);
            endBufferAccess();
        }
        slot.queuedUntil = sender.queuedBytes();
        sendSoon();
    }

    @Override
    public void disconnect() {
        beginClose(false);
    }

    @Override
    public void destroy() {
        destroyed = true;
    }

    /** Ends the connection without waiting for the owner. This and the next two methods are thread-safe. */
    void abort() {
        guard.revoke();
        socket.abort();
        if (!destroyed) {
            reactor.execute(() -> fail(SESSION_CLOSED));
        }
    }

    boolean isAccessingBuffers() {
        return !destroyed && !guard.isIdle();
    }

    boolean isDestroyed() {
        return destroyed;
    }

    @Override
    void onHeader(MemorySegment pdu, long at, long dataBytes) throws PduException {
        switch (TcpPdu.type(pdu, at)) {
            case TcpPdu.RESPONSE -> onResponse(pdu, at + TcpPdu.COMMON_BYTES);
            case TcpPdu.C2H_DATA -> onC2hData(pdu, at, dataBytes);
            default -> onReadyToTransfer(pdu, at);
        }
    }

    @Override
    void onData(int lengthBytes, boolean intact) {
        TcpSlot slot = slots[receivingIndex];
        slot.movedBytes += lengthBytes;
        slot.digestError |= !intact;
        if (dataImpliesSuccess) {
            slot.completion.set(0, 0, queueId, slot.commandId(), Status.SUCCESS);
            complete(slot);
        }
    }

    @Override
    boolean hasSentSlot() {
        return !continuing.isEmpty() && slots[continuing.peek()].queuedUntil <= sender.sentBytes();
    }

    @Override
    void onSent() {
        while (isOpen() && hasSentSlot()) {
            sendData(slots[continuing.remove()]);
        }
    }

    @Override
    boolean beginBufferAccess() {
        if (guard.enter()) {
            return true;
        }
        fail(SESSION_CLOSED);
        return false;
    }

    @Override
    void endBufferAccess() {
        guard.leave();
    }

    private void onResponse(MemorySegment pdu, long at) throws PduException {
        TcpSlot slot = slotAwaitingTarget(Completion.commandIdAt(pdu, at), TcpPdu.RESPONSE_ID_AT);
        if (Status.isSuccess(slot.completion.readFrom(pdu, at).status())) {
            // A target may need only a part of some commands' data, such as a list of ranges, but all of a write's.
            boolean write = queueId != 0 && slot.command.opcode() == Opcode.WRITE;
            if (write || !slot.command.sendsData()) {
                checkAllTransferred(slot, slot.movedBytes);
            }
        }
        complete(slot);
    }

    private void onC2hData(MemorySegment pdu, long at, long dataBytes) throws PduException {
        TcpSlot slot = slotAwaitingTarget(TcpPdu.commandId(pdu, at), TcpPdu.COMMAND_ID_AT);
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
            checkAllTransferred(slot, slot.movedBytes + dataBytes);
        }
        receivingIndex = slot.index;
        receiver.expect(slot.data, slot.movedBytes, (int) dataBytes);
    }

    private void onReadyToTransfer(MemorySegment pdu, long at) throws PduException {
        TcpSlot slot = slotAwaitingTarget(TcpPdu.commandId(pdu, at), TcpPdu.COMMAND_ID_AT);
        if (!slot.command.sendsData()) {
            throw PduException.of(TcpPdu.SEQUENCE_ERROR, "an R2T for " + slot.command + ", which writes nothing");
        }
        PduFraming.checkRange(pdu, at, slot.movedBytes, slot.data.lengthBytes());
        slot.requestedBytes = slot.movedBytes + (int) TcpPdu.lengthBytes(pdu, at);
        slot.tag = TcpPdu.tag(pdu, at);
        sendData(slot);
    }

    private void sendData(TcpSlot slot) {
        if (!beginBufferAccess()) {
            return;
        }
        int bytes = Math.min(slot.requestedBytes - slot.movedBytes, maxDataBytes);
        boolean last = slot.movedBytes + bytes == slot.requestedBytes;
        sender.data(
                TcpPdu.H2C_DATA, last ? TcpPdu.LAST : 0, slot.commandId(), slot.tag, slot.data, slot.movedBytes, bytes);
        endBufferAccess();
        slot.movedBytes += bytes;
        slot.queuedUntil = sender.queuedBytes();
        if (!last) {
            continuing.add(slot.index);
        }
        sendSoon();
    }

    /**
     * Finds the slot that a PDU from the target refers to. Our own PDUs for it must all have been sent, because the
     * sender borrows the slot's data until then.
     */
    private TcpSlot slotAwaitingTarget(int commandId, int fieldAt) throws PduException {
        TcpSlot slot = HostSlot.findOutstanding(slots, commandId);
        if (slot == null) {
            throw PduException.field(fieldAt, "a PDU for the command id " + commandId + ", which is not outstanding");
        }
        if (slot.queuedUntil > sender.sentBytes() || slot.movedBytes < slot.requestedBytes) {
            throw PduException.of(TcpPdu.SEQUENCE_ERROR, "a PDU for " + slot.command + ", which is still being sent");
        }
        return slot;
    }

    private static void checkAllTransferred(TcpSlot slot, long movedBytes) throws PduException {
        if (movedBytes != slot.data.lengthBytes()) {
            throw PduException.of(
                    TcpPdu.SEQUENCE_ERROR,
                    "success for " + slot.command + " after only " + movedBytes + " of its " + slot.data.lengthBytes()
                            + " bytes");
        }
    }

    private void complete(TcpSlot slot) {
        Completion completion = slot.completion;
        if (slot.digestError && Status.isSuccess(completion.status())) {
            completion.set(0, completion.queueHead(), queueId, slot.commandId(), Status.TRANSIENT_TRANSPORT_ERROR);
        }
        slot.outstanding = false;
        handler.onResponse(slot);
    }
}
