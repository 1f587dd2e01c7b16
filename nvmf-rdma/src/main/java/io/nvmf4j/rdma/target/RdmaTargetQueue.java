package io.nvmf4j.rdma.target;

import io.nvmf4j.core.collect.IntQueue;
import io.nvmf4j.core.collect.IntStack;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.os.Libc;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.core.transport.InCapsuleSgl;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.core.transport.TargetQueue;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Sgl;
import io.nvmf4j.proto.Status;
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
 * command waits in its buffer until there is a free slot and send queue space for its response. The response is always
 * a plain Send, never Send with Invalidate. A host that asked for remote invalidation then invalidates its key itself.
 */
final class RdmaTargetQueue extends RdmaQueue implements TargetQueue {
    /** A WRITE and a Send. */
    private static final int SENDS_PER_RESPONSE = 2;

    /** A long chain has a signalled request at least this often, so that pool buffers are returned promptly. */
    private static final int SIGNAL_PERIOD_BYTES = 256 * 1024;

    private static final int NO_BUFFER = -1;

    private static final class TargetSlot extends Slot {
        /** The receive buffer of a command that has no response yet. */
        int buffer = NO_BUFFER;

        boolean fetching;

        TargetSlot(int index) {
            super(index);
        }
    }

    private final Handler handler;
    private final Region pool;
    private final int poolKey;
    private final Region capsules;
    private final int inCapsuleBytes;
    private final TargetSlot[] slots;
    private final IntStack freeSlots;
    private final IntQueue waitingBuffers;
    private final int[] arrivedBytes;
    private @Nullable Runnable onFirstCommand;
    private int unansweredCount;
    private long unsignalledBytes;

    RdmaTargetQueue(
            CmConnection connection,
            QueuePairResources resources,
            Acceptor.Admitted admitted,
            int poolKey,
            Runnable onFirstCommand) {
        // Allocate the slots before super(), so that a full heap leaves no half-built queue attached to the poller.
        int entries = resources.layout().receives();
        this.slots = IntStream.range(0, entries).mapToObj(TargetSlot::new).toArray(TargetSlot[]::new);
        super(connection, resources, admitted.owner(), admitted.handler());
        this.handler = admitted.handler();
        this.pool = admitted.pool();
        this.poolKey = poolKey;
        this.capsules = resources.capsules().region();
        this.inCapsuleBytes = resources.layout().inCapsuleBytes();
        this.onFirstCommand = onFirstCommand;
        this.freeSlots = IntStack.ofIndexes(entries);
        this.waitingBuffers = new IntQueue(entries);
        this.arrivedBytes = new int[entries];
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
        sends.read(slot.index, slot.data, poolKey, slot.command);
        flushLater();
    }

    @Override
    public void respond(Slot given, boolean withData) {
        if (!isOpen()) {
            return;
        }
        TargetSlot slot = ownedByTarget(given);
        boolean signalled = false;
        if (withData && !slot.data.isEmpty()) {
            checkTransfer(slot);
            sends.write(slot.data, poolKey, slot.command);
            unsignalledBytes += slot.data.lengthBytes();
            if (unsignalledBytes >= SIGNAL_PERIOD_BYTES) {
                unsignalledBytes = 0;
                signalled = true;
            }
        }
        slot.completion.writeTo(Libc.MEMORY, sends.nextEntryAddress());
        sends.send(withData ? slot.index : SendQueue.NO_SLOT, signalled);
        receives.add(slot.buffer);
        slot.buffer = NO_BUFFER;
        unansweredCount--;
        if (!withData) {
            freeSlots.push(slot.index);
        }
        flushLater();
    }

    @Override
    public void disconnect() {
        close(true);
    }

    @Override
    public CompletableFuture<Void> destroy() {
        detach();
        return connection.steps.submit(connection::release, Runnable::run);
    }

    @Override
    protected void onReceived(int buffer, int lengthBytes) {
        if (lengthBytes < Command.BYTES) {
            fail(
                    "the host sent a capsule of " + lengthBytes + " bytes, which is less than a command",
                    DisconnectKind.ERROR);
            return;
        }
        if (onFirstCommand != null) {
            onFirstCommand.run();
            onFirstCommand = null;
        }
        if (waitingBuffers.isEmpty() && canAccept()) {
            deliver(buffer, lengthBytes);
        } else {
            arrivedBytes[buffer] = lengthBytes;
            waitingBuffers.add(buffer);
        }
    }

    @Override
    protected void onSendCompleted(int slotIndex) {
        TargetSlot slot = slots[slotIndex];
        if (slot.fetching) {
            slot.fetching = false;
            handler.onFetched(slot);
        } else {
            handler.onSent(slot);
            freeSlots.push(slotIndex);
        }
    }

    /** Everything that frees a slot also posts a Send, so this runs afterwards and no command waits for ever. */
    @Override
    protected void onSendQueueSpace() {
        while (!waitingBuffers.isEmpty() && isOpen() && canAccept()) {
            int buffer = waitingBuffers.remove();
            deliver(buffer, arrivedBytes[buffer]);
        }
    }

    private boolean canAccept() {
        return !freeSlots.isEmpty() && sends.freeEntries() >= SENDS_PER_RESPONSE * (unansweredCount + 1);
    }

    private void deliver(int buffer, int lengthBytes) {
        TargetSlot slot = slots[freeSlots.pop()];
        unansweredCount++;
        slot.buffer = buffer;
        slot.data.clear();
        Command command = slot.command.readFrom(Libc.MEMORY, receives.entryAddress(buffer));
        slot.describedBytes = (int) Math.min(command.sglLengthBytes(), Integer.MAX_VALUE);
        slot.transportStatus =
                Sgl.isKeyed(command.sglType()) ? Status.SUCCESS : takeInCapsule(slot, lengthBytes - Command.BYTES);
        handler.onCommand(slot);
    }

    private int takeInCapsule(TargetSlot slot, int dataBytes) {
        int status = InCapsuleSgl.check(slot.command, dataBytes, true);
        if (status != Status.SUCCESS) {
            return status;
        }
        long offset = slot.command.sglAddress();
        int length = slot.describedBytes;
        long start = (long) slot.buffer * inCapsuleBytes;
        if (offset != 0) { // Backends need page-aligned data.
            MemorySegment.copy(capsules.segment(), start + offset, capsules.segment(), start, length);
        }
        slot.data.set(capsules, start, length);
        return Status.SUCCESS;
    }

    private TargetSlot ownedByTarget(Slot given) {
        TargetSlot slot = slots[given.index];
        if (slot != given || slot.buffer == NO_BUFFER || slot.fetching) {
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
