package io.nvmf4j.tcp;

import io.nvmf4j.core.collect.IntQueue;
import io.nvmf4j.core.collect.IntStack;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.core.transport.InCapsuleSgl;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.core.transport.TargetQueue;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Sgl;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.fabrics.Fabrics;
import io.nvmf4j.proto.fabrics.TcpPdu;
import io.nvmf4j.tcp.socket.TcpSocket;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;

/**
 * The target's side of an NVMe/TCP queue. Its reactor's thread owns it and its in-capsule buffers. Slots and buffers
 * are reused last in, first out, so a queue touches only as much memory as its load needs. Data moves as in section
 * 3.3.2 of the NVMe over TCP Transport Specification. An R2T's transfer tag (TTAG) is its slot's index.
 */
final class TcpTargetQueue extends TcpQueue implements TargetQueue {
    /** MAXH2CDATA of our ICResp (section 3.6.2.3). */
    static final int MAX_DATA_BYTES = 4 << 20;

    /** A host that makes no progress on a transfer for this long is disconnected, which frees its buffers. */
    static final Duration STALL_LIMIT = Duration.ofSeconds(30);

    private static final int STALL_CHECKS = 3;
    private static final int NO_BUFFER = -1;

    private enum Phase {
        FREE,
        RECEIVING,
        AT_TARGET,
        FETCHING,
        SENDING
    }

    private static final class TargetSlot extends Slot {
        Phase phase = Phase.FREE;
        int buffer = NO_BUFFER;
        int fetchedBytes;

        /** The sender's {@code queuedBytes} just after this slot's last PDU. */
        long queuedUntil;

        TargetSlot(int index) {
            super(index);
        }
    }

    private final Handler handler;
    private final TargetSlot[] slots;
    private final IntStack freeSlots;
    private final IntStack freeBuffers;
    private final Region buffers;
    private final int bufferBytes;
    private final IntQueue sending;
    private final Timer stallTimer;
    private int receivingIndex;
    private int fetchCount;
    private boolean omitsResponses;
    private long checkedSentBytes;
    private long checkedReceivedBytes;
    private int sendStalls;
    private int receiveStalls;

    private TcpTargetQueue(TcpSocket socket, PduFraming framing, Acceptor.Admitted admitted, Region buffers)
            throws IOException {
        super(admitted.owner(), socket, framing, admitted.entries(), admitted.handler());
        int count = admitted.entries();
        this.handler = admitted.handler();
        this.buffers = buffers;
        bufferBytes = bufferBytes(admitted.inCapsuleBytes());
        slots = new TargetSlot[count];
        Arrays.setAll(slots, TargetSlot::new);
        freeSlots = IntStack.ofIndexes(count);
        freeBuffers = IntStack.ofIndexes(count);
        sending = new IntQueue(count);
        stallTimer = admitted.owner().timer(this::checkStall);
    }

    /** Takes over the socket, with the header of the first capsule. Call it on the owning reactor. */
    static void open(TcpSocket socket, PduFraming framing, Acceptor.Admitted admitted, byte[] firstHeader) {
        Region buffers = null;
        TcpTargetQueue queue;
        try {
            buffers = Region.allocate((long) admitted.entries() * bufferBytes(admitted.inCapsuleBytes()));
            queue = new TcpTargetQueue(socket, framing, admitted, buffers);
        } catch (IOException | OutOfMemoryError e) {
            if (buffers != null) {
                buffers.free();
            }
            socket.close();
            admitted.handler().onOpenFailed(String.valueOf(e.getMessage()));
            return;
        }
        queue.attach();
        queue.stallTimer.start(STALL_LIMIT.toNanos() / STALL_CHECKS);
        try {
            admitted.handler().onOpened(queue);
            queue.receiver.replay(firstHeader);
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            queue.fail("internal error: " + e, DisconnectKind.ERROR);
            throw e;
        }
    }

    static int bufferBytes(int inCapsuleBytes) {
        return (int) Region.wholePages(Math.max(inCapsuleBytes, TcpPdu.ADMIN_IN_CAPSULE_BYTES));
    }

    @Override
    public int slotCount() {
        return slots.length;
    }

    @Override
    public void fetch(Slot given) {
        if (!isOpen()) {
            return;
        }
        TargetSlot slot = ownedByTarget(given, true);
        slot.phase = Phase.FETCHING;
        slot.fetchedBytes = 0;
        if (slot.data.isEmpty()) {
            slot.queuedUntil = 0;
            sending.add(slot.index);
        } else {
            fetchCount++;
            sender.readyToTransfer(slot.command.id(), slot.index, slot.data.lengthBytes());
            slot.queuedUntil = sender.queuedBytes();
        }
        sendSoon();
    }

    @Override
    public void respond(Slot given, boolean withData) {
        if (!isOpen()) {
            return;
        }
        TargetSlot slot = ownedByTarget(given, withData);
        boolean implied = false;
        if (withData && !slot.data.isEmpty()) {
            implied = omitsResponses && slot.completion.status() == Status.SUCCESS && slot.completion.result() == 0;
            int flags = implied ? TcpPdu.LAST | TcpPdu.SUCCESS : TcpPdu.LAST;
            sender.data(TcpPdu.C2H_DATA, flags, slot.command.id(), 0, slot.data, 0, slot.data.lengthBytes());
        }
        if (!implied) {
            sender.response(slot.completion);
        }
        if (withData) {
            slot.phase = Phase.SENDING;
            slot.queuedUntil = sender.queuedBytes();
            sending.add(slot.index);
        } else {
            release(slot);
        }
        sendSoon();
    }

    @Override
    public void disconnect() {
        beginClose(true);
    }

    @Override
    public CompletableFuture<Void> destroy() {
        buffers.free();
        return CompletableFuture.completedFuture(null);
    }

    @Override
    void onHeader(MemorySegment pdu, long at, long dataBytes) throws PduException {
        if (TcpPdu.type(pdu, at) == TcpPdu.COMMAND) {
            onCapsule(pdu, at, dataBytes);
        } else {
            onH2cData(pdu, at, dataBytes);
        }
    }

    @Override
    void onData(int lengthBytes, boolean intact) {
        TargetSlot slot = slots[receivingIndex];
        if (!intact) {
            slot.transportStatus = Status.TRANSIENT_TRANSPORT_ERROR;
        }
        if (slot.phase == Phase.RECEIVING) {
            deliver(slot);
            return;
        }
        slot.fetchedBytes += lengthBytes;
        if (slot.fetchedBytes == slot.data.lengthBytes()) {
            fetchCount--;
            slot.phase = Phase.AT_TARGET;
            handler.onFetched(slot);
        }
    }

    @Override
    boolean hasSentSlot() {
        return !sending.isEmpty() && slots[sending.peek()].queuedUntil <= sender.sentBytes();
    }

    @Override
    void onSent() {
        while (isOpen() && hasSentSlot()) {
            TargetSlot slot = slots[sending.remove()];
            if (slot.phase == Phase.FETCHING) {
                slot.phase = Phase.AT_TARGET;
                handler.onFetched(slot);
            } else {
                handler.onSent(slot);
                release(slot);
            }
        }
    }

    @Override
    void onClosed() {
        stallTimer.cancel();
    }

    private void onCapsule(MemorySegment pdu, long at, long dataBytes) throws PduException {
        if (freeSlots.isEmpty() || sender.isOverrun()) {
            throw PduException.of(TcpPdu.SEQUENCE_ERROR, "more commands than its queue of " + slots.length + " holds");
        }
        if (dataBytes > bufferBytes) {
            throw PduException.of(
                    TcpPdu.LIMIT_EXCEEDED, dataBytes + " bytes in a capsule, where the limit is " + bufferBytes);
        }
        TargetSlot slot = slots[freeSlots.pop()];
        Command command = slot.command.readFrom(pdu, at + TcpPdu.COMMON_BYTES);
        slot.describedBytes = (int) Math.min(command.sglLengthBytes(), Integer.MAX_VALUE);
        slot.transportStatus = command.sglType() == Sgl.TRANSPORT && dataBytes == 0
                ? Status.SUCCESS
                : InCapsuleSgl.check(command, dataBytes, false);
        slot.data.clear();
        if (dataBytes == 0) {
            deliver(slot);
            return;
        }
        slot.phase = Phase.RECEIVING;
        slot.buffer = freeBuffers.pop();
        receivingIndex = slot.index;
        long offsetBytes = (long) slot.buffer * bufferBytes;
        receiver.expect(buffers, offsetBytes, (int) dataBytes);
        if (slot.transportStatus == Status.SUCCESS) {
            slot.data.set(buffers, offsetBytes, slot.describedBytes);
        }
    }

    private void onH2cData(MemorySegment pdu, long at, long dataBytes) throws PduException {
        int tag = TcpPdu.tag(pdu, at);
        if (tag >= slots.length || slots[tag].phase != Phase.FETCHING || slots[tag].queuedUntil > sender.sentBytes()) {
            throw PduException.field(TcpPdu.TAG_AT, "data with the tag " + tag + ", which was not asked for");
        }
        TargetSlot slot = slots[tag];
        if (TcpPdu.commandId(pdu, at) != slot.command.id()) {
            throw PduException.field(TcpPdu.COMMAND_ID_AT, "data for one command under the tag of another");
        }
        if (dataBytes > MAX_DATA_BYTES) {
            throw PduException.of(
                    TcpPdu.LIMIT_EXCEEDED, dataBytes + " bytes in a data PDU, where the limit is " + MAX_DATA_BYTES);
        }
        PduFraming.checkData(pdu, at, dataBytes, slot.fetchedBytes, slot.data.lengthBytes());
        receivingIndex = tag;
        receiver.expect(slot.data, slot.fetchedBytes, (int) dataBytes);
    }

    private void deliver(TargetSlot slot) {
        if (Fabrics.isConnect(slot.command)) {
            // The response carries SQHD, so it may be omitted only if the host has disabled SQ flow control.
            omitsResponses = !Fabrics.hasFlowControl(slot.command);
        }
        slot.phase = Phase.AT_TARGET;
        handler.onCommand(slot);
    }

    private TargetSlot ownedByTarget(Slot given, boolean movesData) {
        TargetSlot slot = slots[given.index];
        if (slot.phase != Phase.AT_TARGET || movesData && slot.data.lengthBytes() > slot.describedBytes) {
            throw new IllegalStateException("slot " + slot.index + " is " + slot.phase + ", with "
                    + slot.data.lengthBytes() + " of " + slot.describedBytes + " bytes");
        }
        return slot;
    }

    private void release(TargetSlot slot) {
        if (slot.buffer != NO_BUFFER) {
            freeBuffers.push(slot.buffer);
            slot.buffer = NO_BUFFER;
        }
        slot.phase = Phase.FREE;
        freeSlots.push(slot.index);
    }

    private void checkStall() {
        boolean owesData = fetchCount > 0 || receiver.isWithinPdu();
        boolean sent = sender.sentBytes() != checkedSentBytes;
        boolean received = receiver.receivedBytes() != checkedReceivedBytes;
        sendStalls = !sender.isEmpty() && !sent ? sendStalls + 1 : 0;
        // On a slow link, the R2T may still be queued behind data that is being sent.
        receiveStalls = owesData && !received && !sent ? receiveStalls + 1 : 0;
        checkedSentBytes = sender.sentBytes();
        checkedReceivedBytes = receiver.receivedBytes();
        if (sendStalls >= STALL_CHECKS) {
            fail("the host has read nothing for " + TcpErrors.seconds(STALL_LIMIT));
        } else if (receiveStalls >= STALL_CHECKS) {
            fail("the host has sent nothing for " + TcpErrors.seconds(STALL_LIMIT) + " in the middle of a transfer");
        } else {
            stallTimer.start(STALL_LIMIT.toNanos() / STALL_CHECKS);
        }
    }
}
