package io.nvmf4j.rdma;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.os.Libc;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.Disconnect;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.core.transport.TargetQueue;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Sgl;
import io.nvmf4j.proto.Status;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A target's end of a queue. The owning reactor's thread owns it and its receive buffers; pool memory is lent to it.
 *
 * <p>A receive buffer is posted again with its command's response, but a slot with data is busy until the send
 * completes, and the host's next command can overtake that completion. So slots and buffers are separate, and a command
 * waits in its buffer until there is a slot and room for its answer. The response is always a plain Send: a host that
 * offered to have its key invalidated then does so itself.
 */
final class RdmaTargetQueue extends RdmaQueue implements TargetQueue {
    /** A WRITE and a Send. */
    private static final int SENDS_PER_RESPONSE = 2;

    /** Within a long chain, buffers come back at least this often. */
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
    private final int[] freeSlots;
    private final int[] waitingBuffers;
    private final int[] arrivedBytes;
    private @Nullable Runnable onFirstCommand;
    private int freeCount;
    private int waitingHead;
    private int waitingCount;
    private int unansweredCount;
    private long unsignalledBytes;

    RdmaTargetQueue(
            Connection connection,
            Equipment equipment,
            Acceptor.Admitted admitted,
            int poolKey,
            Runnable onFirstCommand) {
        // The slots come first, so that a full heap leaves no half-made queue attached to the poller.
        int entries = equipment.shape().receives();
        this.slots = IntStream.range(0, entries).mapToObj(TargetSlot::new).toArray(TargetSlot[]::new);
        super(connection, equipment, admitted.owner());
        this.handler = admitted.handler();
        this.pool = admitted.pool();
        this.poolKey = poolKey;
        this.capsules = equipment.capsules().region();
        this.inCapsuleBytes = equipment.shape().inDataBytes();
        this.onFirstCommand = onFirstCommand;
        this.freeSlots = new int[entries];
        this.waitingBuffers = new int[entries];
        this.arrivedBytes = new int[entries];
        this.freeCount = entries;
        Arrays.setAll(freeSlots, i -> entries - 1 - i);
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
        TargetSlot slot = held(given);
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
        TargetSlot slot = held(given);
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
        sends.send(withData ? slot.index : SendQueue.NO_NOTE, signalled);
        receives.add(slot.buffer);
        slot.buffer = NO_BUFFER;
        unansweredCount--;
        if (!withData) {
            freeSlots[freeCount++] = slot.index;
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
    void onReceived(int buffer, int lengthBytes) {
        if (lengthBytes < Command.BYTES) {
            fail(
                    "the host sent a capsule of " + lengthBytes + " bytes, which is less than a command",
                    Disconnect.ERROR);
            return;
        }
        if (onFirstCommand != null) {
            onFirstCommand.run();
            onFirstCommand = null;
        }
        if (waitingCount == 0 && hasRoom()) {
            deliver(buffer, lengthBytes);
        } else {
            arrivedBytes[buffer] = lengthBytes;
            waitingBuffers[(waitingHead + waitingCount++) % waitingBuffers.length] = buffer;
        }
    }

    @Override
    void onSendEnded(int note) {
        TargetSlot slot = slots[note];
        if (slot.fetching) {
            slot.fetching = false;
            handler.onFetched(slot);
        } else {
            handler.onSent(slot);
            freeSlots[freeCount++] = note;
        }
    }

    /** Whatever makes room also posts a send, so a waiting command is never forgotten. */
    @Override
    void onSendRoom() {
        while (waitingCount > 0 && isOpen() && hasRoom()) {
            int buffer = waitingBuffers[waitingHead];
            waitingHead = (waitingHead + 1) % waitingBuffers.length;
            waitingCount--;
            deliver(buffer, arrivedBytes[buffer]);
        }
    }

    @Override
    void reportOpened() {
        handler.onOpened(this);
    }

    @Override
    void reportDisconnected(String reason, Disconnect kind) {
        handler.onDisconnected(reason, kind);
    }

    @Override
    void reportDrained() {
        handler.onDrained();
    }

    private boolean hasRoom() {
        return freeCount > 0 && sends.room() >= SENDS_PER_RESPONSE * (unansweredCount + 1);
    }

    private void deliver(int buffer, int lengthBytes) {
        TargetSlot slot = slots[freeSlots[--freeCount]];
        unansweredCount++;
        slot.buffer = buffer;
        slot.data.clear();
        Command command = slot.command.readFrom(Libc.MEMORY, receives.entryAddress(buffer));
        slot.describedBytes = (int) Math.min(command.sglLengthBytes(), Integer.MAX_VALUE);
        slot.transportStatus =
                Sgl.isKeyed(command.sglType()) ? Status.SUCCESS : takeInCapsule(slot, lengthBytes - Command.BYTES);
        handler.onCommand(slot);
    }

    /** Only bytes that arrived with this command count: the rest of the buffer holds an earlier one's. */
    private int takeInCapsule(TargetSlot slot, int dataBytes) {
        long offset = slot.command.sglAddress();
        int length = slot.describedBytes;
        if (slot.command.sglType() != Sgl.IN_CAPSULE) {
            return Status.SGL_TYPE_INVALID | Status.DO_NOT_RETRY;
        } else if (length > 0 && !slot.command.sendsData()) {
            return Status.INVALID_FIELD | Status.DO_NOT_RETRY;
        } else if (offset < 0 || offset > dataBytes) {
            return Status.SGL_OFFSET_INVALID | Status.DO_NOT_RETRY;
        } else if (length > dataBytes - offset) {
            return Status.SGL_LENGTH_INVALID | Status.DO_NOT_RETRY;
        }
        long start = (long) slot.buffer * inCapsuleBytes;
        if (offset != 0) { // Backends need it page-aligned.
            MemorySegment.copy(capsules.segment(), start + offset, capsules.segment(), start, length);
        }
        slot.data.set(capsules, start, length);
        return Status.SUCCESS;
    }

    private TargetSlot held(Slot given) {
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
