package io.nvmf4j.rdma.target;

import io.nvmf4j.core.collect.IntQueue;
import io.nvmf4j.core.collect.IntStack;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.os.Libc;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.core.transport.InCapsuleSgl;
import io.nvmf4j.core.transport.RdmaCounters;
import io.nvmf4j.core.transport.RdmaCounters.Counter;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.core.transport.TargetQueue;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Sgl;
import io.nvmf4j.proto.Status;
import io.nvmf4j.rdma.queue.CapsuleBuffers;
import io.nvmf4j.rdma.queue.CmConnection;
import io.nvmf4j.rdma.queue.QueuePairResources;
import io.nvmf4j.rdma.queue.RdmaQueue;
import io.nvmf4j.rdma.queue.SendQueue;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The target's side of an NVMe/RDMA queue. Its reactor's thread owns it and its receive buffers. It borrows pool
 * memory.
 *
 * <p>A receive buffer is posted again together with its command's response. But a slot that sent data stays busy until
 * that Send completes, and the host's next command can arrive first. So slots and receive buffers are separate, and a
 * command waits in its buffer until there is a free slot and send queue space for its response.
 */
sealed class RdmaTargetQueue extends RdmaQueue implements TargetQueue permits SharedReceiveTargetQueue {
    /** In place of a slot index, for a WRITE whose completion frees staging memory. */
    static final int STAGED_WRITE = Integer.MAX_VALUE;

    /** A READ or a WRITE, and a Send. */
    private static final int SENDS_PER_COMMAND = 2;

    final Handler handler;
    final RdmaCounters counters;
    final CapsuleBuffers capsules;
    final TargetSlot[] slots;

    private final Region pool;
    private final DataTransfers transfers;
    private final boolean invalidates;
    private final IntStack freeSlots;
    private final IntQueue waitingBuffers;
    private final int[] arrivedBytes;
    private @Nullable Runnable onFirstCommand;
    private int unansweredCount;
    private int waitingCount;

    RdmaTargetQueue(CmConnection connection, TargetQueueSetup setup, int readDepth, Runnable onFirstCommand) {
        Acceptor.Admitted admitted = setup.admitted();
        QueuePairResources resources = setup.resources();
        // Allocate the slots before super(), so that a full heap leaves no half-built queue attached to the poller.
        int entries = resources.layout().receives();
        this.slots = IntStream.range(0, entries).mapToObj(TargetSlot::new).toArray(TargetSlot[]::new);
        super(connection, resources, admitted.owner(), admitted.handler());
        this.handler = admitted.handler();
        this.pool = admitted.pool();
        this.counters = admitted.counters();
        this.invalidates = setup.limits().sendsWithInvalidate();
        this.capsules = setup.capsules();
        this.onFirstCommand = onFirstCommand;
        this.freeSlots = IntStack.ofIndexes(entries);
        this.waitingBuffers = new IntQueue(entries);
        this.arrivedBytes = new int[entries];
        this.transfers = setup.staging() == null
                ? new DirectTransfers(this, sends, counters, setup.poolKey(), readDepth)
                : new StagedTransfers(this, sends, setup, setup.staging(), readDepth);
        sends.setUpForTarget(counters, setup.limits());
        countIn(counters);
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
        TargetSlot slot = ownedByTarget(given);
        checkTransfer(slot);
        slot.fetching = true;
        transfers.fetch(slot);
        flushLater();
    }

    @Override
    public void respond(Slot given, boolean withData) {
        if (!isOpen()) {
            return;
        }
        TargetSlot slot = ownedByTarget(given);
        if (withData && !slot.data.isEmpty()) {
            checkTransfer(slot);
        }
        slot.withTarget = false;
        slot.withData = withData;
        transfers.respond(slot);
        flushLater();
    }

    /** Adds the slot's response to the send queue, which must have room. Its data is there already, or has been sent. */
    void sendResponse(TargetSlot slot, boolean signalled) {
        slot.completion.writeTo(Libc.MEMORY, sends.nextEntryAddress());
        int reported = slot.withData ? slot.index : SendQueue.NO_SLOT;
        if (slot.command.sglType() == Sgl.KEYED_INVALIDATE && mayInvalidate(slot)) {
            sends.sendWithInvalidate(reported, signalled, slot.command.sglKey());
        } else {
            sends.send(reported, signalled);
        }
        releaseBuffer(slot);
        unansweredCount--;
        if (!slot.withData) {
            freeSlots.push(slot.index);
        }
    }

    @Override
    public void disconnect() {
        close(true);
    }

    @Override
    public CompletableFuture<Void> destroy() {
        detach();
        return release();
    }

    /** Releases the connection, once the queue is detached. */
    final CompletableFuture<Void> release() {
        transfers.close();
        return connection.steps.submit(connection::release, Runnable::run);
    }

    /** The slot's command has been answered, so the buffer of its capsule is free. */
    void releaseBuffer(TargetSlot slot) {
        receives.add(slot.buffer);
    }

    @Override
    protected void onReceived(int buffer, int lengthBytes) {
        if (checkCapsule(lengthBytes)) {
            deliverOrHold(buffer, lengthBytes);
        }
    }

    /** Returns whether the capsule holds a command, and ends the queue if not. */
    final boolean checkCapsule(int lengthBytes) {
        if (lengthBytes < Command.BYTES) {
            fail(
                    "the host sent a capsule of " + lengthBytes + " bytes, which is less than a command",
                    DisconnectKind.ERROR);
            return false;
        }
        if (onFirstCommand != null) {
            onFirstCommand.run();
            onFirstCommand = null;
        }
        return true;
    }

    /** Takes a capsule that is in one of the queue's own buffers. */
    final void deliverOrHold(int buffer, int lengthBytes) {
        if (canDeliverAtOnce()) {
            deliver(buffer, lengthBytes);
        } else {
            counters.add(Counter.SEND_QUEUE_WAITS, 1);
            arrivedBytes[buffer] = lengthBytes;
            waitingBuffers.add(buffer);
            waitingCount++;
        }
    }

    final boolean canDeliverAtOnce() {
        return waitingCount == 0 && canAccept();
    }

    /** The commands that have arrived, and have no response yet. */
    final int outstandingCount() {
        return unansweredCount + waitingCount;
    }

    @Override
    protected void onSendCompleted(int slotIndex) {
        if (slotIndex == STAGED_WRITE) {
            transfers.onWriteCompleted();
            return;
        }
        TargetSlot slot = slots[slotIndex];
        if (!slot.fetching) {
            handler.onSent(slot);
            freeSlots.push(slotIndex);
        } else if (transfers.onReadCompleted(slot)) {
            slot.fetching = false;
            handler.onFetched(slot);
        }
    }

    /** Everything that frees a slot also posts a Send, so this runs afterwards and no command waits for ever. */
    @Override
    protected void onSendQueueSpace() {
        if (isOpen() && transfers.resume()) {
            flushLater();
        }
        while (waitingCount > 0 && isOpen() && canAccept()) {
            waitingCount--;
            int buffer = waitingBuffers.remove();
            deliver(buffer, arrivedBytes[buffer]);
        }
    }

    private boolean canAccept() {
        return !freeSlots.isEmpty() && sends.freeEntries() >= SENDS_PER_COMMAND * (unansweredCount + 1);
    }

    private void deliver(int buffer, int lengthBytes) {
        TargetSlot slot = takeSlot(capsules, buffer, lengthBytes);
        slot.buffer = buffer;
        handler.onCommand(slot);
    }

    /** Copies the capsule's command into a free slot. Any in-capsule data stays where it is. */
    final TargetSlot takeSlot(CapsuleBuffers from, int buffer, int lengthBytes) {
        TargetSlot slot = slots[freeSlots.pop()];
        unansweredCount++;
        slot.withTarget = true;
        slot.data.clear();
        Command command = slot.command.readFrom(Libc.MEMORY, from.commandAddress(buffer));
        slot.describedBytes = (int) Math.min(command.sglLengthBytes(), Integer.MAX_VALUE);
        slot.transportStatus = Sgl.isKeyed(command.sglType())
                ? Status.SUCCESS
                : takeInCapsule(slot, from.region, from.dataOffset(buffer), lengthBytes - Command.BYTES);
        return slot;
    }

    private static int takeInCapsule(TargetSlot slot, Region region, long start, int dataBytes) {
        int status = InCapsuleSgl.check(slot.command, dataBytes, true);
        if (status != Status.SUCCESS) {
            return status;
        }
        long offset = slot.command.sglAddress();
        int length = slot.describedBytes;
        if (offset != 0) { // Backends need page-aligned data.
            MemorySegment.copy(region.segment(), start + offset, region.segment(), start, length);
        }
        slot.data.set(region, start, length);
        return Status.SUCCESS;
    }

    /**
     * Linux resets its controller if a response invalidates anything but its own command's key. A command that failed
     * has a key like any other, and so has each of a fused pair. One that has no length, or no SGL, has none.
     */
    private boolean mayInvalidate(TargetSlot slot) {
        return invalidates && slot.describedBytes > 0 && slot.command.usesSgl();
    }

    private TargetSlot ownedByTarget(Slot given) {
        TargetSlot slot = slots[given.index];
        if (slot != given || !slot.withTarget || slot.fetching) {
            throw new IllegalStateException("slot " + given.index + " is not the target's to use");
        }
        return slot;
    }

    private void checkTransfer(TargetSlot slot) {
        if (slot.data.region() != pool
                || slot.data.lengthBytes() > slot.describedBytes
                || !Sgl.isKeyed(slot.command.sglType())) {
            throw new IllegalStateException(
                    "the data of " + slot.command + " is not in the pool or not within its SGL");
        }
    }
}
