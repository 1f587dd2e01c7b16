package io.nvmf4j.initiator.internal.io;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.jfr.FlightEvents;
import io.nvmf4j.core.jfr.FlightEvents.End;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.transport.HostQueue;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.initiator.internal.controller.Association;
import io.nvmf4j.initiator.internal.controller.HostController;
import io.nvmf4j.initiator.internal.controller.RefusedException;
import io.nvmf4j.initiator.internal.controller.UnflushedWriteTracker;
import io.nvmf4j.initiator.internal.model.IoType;
import io.nvmf4j.initiator.internal.model.Outcome;
import io.nvmf4j.proto.ConnectData;
import io.nvmf4j.proto.Copy;
import io.nvmf4j.proto.Fabrics;
import io.nvmf4j.proto.Io;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * One NVMe I/O queue of a lane: it turns extents into commands, straight in the transport's slots. It is made on the
 * control reactor, where its two futures complete; all else belongs to the lane's thread.
 */
public final class IoQueuePair implements HostQueue.Handler {
    /** The room in {@link IoChannel#payloads} for each slot. */
    public static final int NOTE_BYTES = Copy.RANGE_BYTES;

    private enum State {
        OPENING,
        CONNECTING,
        READY,
        DRAINING,
        ENDED
    }

    final Association association;
    final int queueId;
    final CompletableFuture<Void> connected = new CompletableFuture<>();
    final CompletableFuture<Void> ended = new CompletableFuture<>();

    /** Set by a path error, until the control reactor has looked at the path again. */
    boolean hasPathError;

    /** An exception has left the queue's state in doubt, so its controller is about to be given up. */
    boolean broken;

    private final IoChannel channel;
    private final UnflushedWriteTracker unflushedWrites;
    private final UnflushedWriteTracker.Cache cache;
    private final int nsid;
    private final int blockShift;
    private final int transferBytes;

    /** SPDK announces a volatile cache and ignores Force Unit Access, and nothing tells such targets from others. */
    private final boolean flushesDurableWrites;

    private final CommandBuilder optional;
    private final List<Extent> waitingFlushes = new ArrayList<>();
    private int zeroesBytes;
    private int discardBytes;
    private State state = State.OPENING;
    private @Nullable HostQueue queue;
    private @Nullable QueuePairHandshake authentication;
    private CommandTracker[] trackers = new CommandTracker[0];
    private int[] free = new int[0];
    private int freeCount;

    IoQueuePair(IoChannel channel, Association association, int queueId) {
        this.channel = channel;
        this.association = association;
        this.queueId = queueId;
        this.unflushedWrites = channel.unflushedWrites;
        this.cache = association.cache;
        this.nsid = association.namespace.nsid();
        this.blockShift = Integer.numberOfTrailingZeros(association.namespace.blockSize());
        this.transferBytes = association.limits.transferBytes();
        this.flushesDurableWrites = !association.isNvmf4j && association.info.volatileWriteCache();
        this.optional = new CommandBuilder(association, channel.payloads);
        this.zeroesBytes = association.limits.zeroesBytes();
        this.discardBytes = association.limits.discardBytes();
    }

    boolean isReady() {
        return state == State.READY;
    }

    boolean isConnecting() {
        return state == State.CONNECTING;
    }

    /** Ends connecting. */
    void becomeReady() {
        state = State.READY;
        authentication = null;
        freeCount = trackers.length;
        channel.onConnected(association);
        channel.control.execute(() -> Futures.complete(connected));
    }

    boolean hasRoom() {
        return freeCount > 0;
    }

    int outstanding() {
        return trackers.length - freeCount;
    }

    /** Sends the next command of an extent, and advances the extent. There must be room; false if it needs more. */
    boolean send(Extent extent, IoRequest request) {
        try {
            return buildAndSend(extent, request);
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            broken = true; // If the command got its slot, it ends when the queue has drained.
            channel.exceptions.onException(e);
            request.fail(Outcome.INTERNAL_ERROR);
            extent.nextBytes = extent.endBytes;
            return true;
        }
    }

    private boolean buildAndSend(Extent extent, IoRequest request) {
        CommandTracker tracker = trackers[free[freeCount - 1]];
        Slot slot = tracker.slot;
        IoType type = request.type;
        long startBytes = extent.nextBytes;
        int lengthBytes;
        if (type == IoType.READ || type == IoType.WRITE || type == IoType.WRITE_DURABLY) {
            lengthBytes = (int) Math.min(extent.endBytes - startBytes, transferBytes);
            Io.blocks(
                    slot.command,
                    type == IoType.READ ? Opcode.READ : Opcode.WRITE,
                    nsid,
                    request.offsetBytes + startBytes >> blockShift,
                    lengthBytes >> blockShift,
                    type == IoType.WRITE_DURABLY);
            slot.data.set(Objects.requireNonNull(request.region), request.memoryOffsetBytes + startBytes, lengthBytes);
        } else if (type == IoType.DISCARD && discardBytes == 0) {
            extent.nextBytes = extent.endBytes; // A hint that this target cannot take.
            return true;
        } else if (type != IoType.FLUSH && type != IoType.DISCARD && type != IoType.WRITE_ZEROES) {
            return sendOptional(extent, request);
        } else {
            lengthBytes = buildWithoutData(slot, type, request.offsetBytes + startBytes, extent.endBytes - startBytes);
        }
        launch(tracker, extent, request, lengthBytes);
        return true;
    }

    /** Sends a flush that must go to this controller, ahead of the lane's backlog. The extent counts as a part. */
    void flushHere(Extent extent) {
        if (hasRoom()) {
            send(extent, extent.request());
            channel.endPart(extent.request());
        } else {
            waitingFlushes.add(extent);
        }
    }

    /**
     * Does without a command that the target advertised and then refused, as Linux does on some filesystems.
     *
     * @return false if the command cannot be done without
     */
    boolean doWithout(int opcode) {
        zeroesBytes = opcode == Opcode.WRITE_ZEROES ? 0 : zeroesBytes;
        discardBytes = opcode == Opcode.DATASET_MANAGEMENT ? 0 : discardBytes;
        return opcode == Opcode.WRITE_ZEROES || opcode == Opcode.DATASET_MANAGEMENT;
    }

    int partsOf(IoRequest request) {
        int parts = 0;
        for (CommandTracker tracker : trackers) {
            parts += tracker.request == request ? 1 : 0;
        }
        for (int i = 0; i < waitingFlushes.size(); i++) {
            parts += waitingFlushes.get(i).request() == request ? 1 : 0;
        }
        return parts;
    }

    boolean hasCommandOlderThan(int ticks) {
        for (CommandTracker tracker : trackers) {
            if (tracker.request != null && channel.tick - tracker.sentTick > ticks) {
                return true;
            }
        }
        return false;
    }

    /** Ends the queue, and its controller if the queue was in use. */
    void fail(String reason) {
        if (state == State.READY) {
            channel.control.execute(() -> association.path.lose(association, reason, true));
        }
        close(new IOException(reason));
        channel.reroute();
    }

    /** Ends the queue. The lane must be rerouted if it was in use. Idempotent. */
    void close(IOException reason) {
        if (state == State.DRAINING || state == State.ENDED) {
            return;
        }
        if (state != State.READY) {
            channel.control.execute(() -> connected.completeExceptionally(reason));
        }
        state = State.DRAINING;
        if (queue != null) {
            queue.disconnect();
        }
    }

    @Override
    public void onOpened(HostQueue opened) {
        queue = opened;
        channel.add(this);
        if (state != State.OPENING) {
            opened.disconnect();
            return;
        }
        state = State.CONNECTING;
        trackers = new CommandTracker[Math.min(opened.slotCount(), channel.entries - 1)];
        Arrays.setAll(trackers, i -> new CommandTracker(opened.slot(i)));
        free = new int[trackers.length];
        Arrays.setAll(free, i -> free.length - 1 - i);
        Slot slot = opened.slot(0);
        Fabrics.connect(slot.command, queueId, trackers.length + 1, 0, true);
        slot.data.set(association.controller.region, HostController.IO_CONNECT_OFFSET, ConnectData.BYTES);
        opened.send(slot);
    }

    @Override
    public void onResponse(Slot slot) {
        CommandTracker tracker = trackers[slot.index];
        IoRequest request = tracker.request;
        if (request == null) {
            onConnectResponse(slot);
            return;
        }
        try {
            onAnswered(tracker, request, slot.completion.status());
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            broken = true;
            channel.exceptions.failCurrent(request, Outcome.INTERNAL_ERROR, e);
        }
        if (!waitingFlushes.isEmpty() && hasRoom()) {
            flushHere(waitingFlushes.removeFirst());
        }
        channel.dispatch();
    }

    private void onAnswered(CommandTracker tracker, IoRequest request, int status) {
        free[freeCount++] = tracker.slot.index;
        tracker.end(status);
        IoType type = request.type;
        if (type == IoType.COMPARE_AND_WRITE) {
            CompareAndWriteResult.onHalf(channel, this, tracker, request, status);
        } else if (!Status.isSuccess(status)) {
            channel.retries.onRefused(this, tracker, request, status);
        } else if (type == IoType.FLUSH) {
            channel.retries.onFlushed(this, tracker, request);
        } else if (type == IoType.WRITE_DURABLY && flushesDurableWrites && !tracker.isFlush()) {
            flushAfter(tracker, request);
        } else {
            if (type.mutates) {
                request.mayHaveWritten = true;
                if (type != IoType.WRITE_DURABLY && type != IoType.RESERVE) {
                    unflushedWrites.onWritten(cache);
                }
            }
            channel.endPart(request);
        }
    }

    @Override
    public void onDisconnected(String reason) {
        fail("I/O queue " + queueId + ": " + reason);
    }

    @Override
    public void onDrained() {
        state = State.ENDED;
        for (CommandTracker tracker : trackers) {
            if (tracker.request != null) {
                onUnanswered(tracker, tracker.request);
            }
        }
        while (!waitingFlushes.isEmpty()) {
            channel.putFirst(waitingFlushes.removeFirst());
        }
        try {
            Objects.requireNonNull(queue).destroy();
        } finally {
            channel.remove(this);
            channel.control.execute(() -> Futures.complete(ended));
        }
    }

    private void onUnanswered(CommandTracker tracker, IoRequest request) {
        try {
            tracker.end(FlightEvents.UNANSWERED);
            if (request.type == IoType.COMPARE_AND_WRITE) {
                CompareAndWriteResult.onHalf(channel, this, tracker, request, CompareAndWriteResult.UNANSWERED);
            } else {
                channel.retries.onUnanswered(this, tracker, request);
            }
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            channel.exceptions.failCurrent(
                    request, request.type.mutates ? Outcome.UNFENCED : Outcome.INTERNAL_ERROR, e);
        }
    }

    private void onConnectResponse(Slot slot) {
        if (state != State.CONNECTING) {
            throw new IllegalStateException("a response for slot " + slot.index + ", which has no command");
        } else if (authentication != null) {
            authentication.onResponse(slot);
        } else if (!Status.isSuccess(slot.completion.status())) {
            close(RefusedException.ofConnect(
                    slot.completion, queueId, association.controller.nqn, association.controller.options));
        } else if ((slot.completion.result() & Fabrics.AUTHENTICATION_REQUIRED) != 0) {
            authentication = new QueuePairHandshake(this, channel, Objects.requireNonNull(queue));
            authentication.start();
        } else {
            becomeReady();
        }
    }

    private void launch(CommandTracker tracker, Extent extent, IoRequest request, int lengthBytes) {
        tracker.startBytes = extent.nextBytes;
        tracker.lengthBytes = lengthBytes;
        tracker.attempts = extent.attempts;
        extent.nextBytes += lengthBytes;
        request.parts++;
        transmit(tracker, request);
    }

    /**
     * Sends a flush in the slot of a durable write that was just answered. The flight keeps the write's range, so if the
     * flush is lost or must be retried, the write is sent again too. That is why the ledger need not know of it.
     */
    private void flushAfter(CommandTracker tracker, IoRequest request) {
        request.mayHaveWritten = true;
        buildWithoutData(tracker.slot, IoType.FLUSH, 0, 0);
        transmit(tracker, request);
    }

    /** The flight must be the next free one. */
    private void transmit(CommandTracker tracker, IoRequest request) {
        freeCount--;
        tracker.request = request;
        tracker.sentTick = channel.tick;
        if (FlightEvents.timesCommands()) {
            startWatch(tracker);
        }
        Objects.requireNonNull(queue).send(tracker.slot);
    }

    private void startWatch(CommandTracker tracker) {
        if (tracker.watch == null) {
            String peer = association.controller.uri.endpoint().toString();
            tracker.watch = FlightEvents.commandWatch(End.HOST, peer, association.info.controllerId(), queueId);
        }
        tracker.watch.start();
    }

    /** As {@link #send}, for the commands that a target may lack. A fused pair leaves in one go, or waits. */
    private boolean sendOptional(Extent extent, IoRequest request) {
        int halves = request.type == IoType.COMPARE_AND_WRITE ? 2 : 1;
        if (!optional.abilities.allows(request) || trackers.length < halves) {
            request.fail(Outcome.UNSUPPORTED);
            return true;
        } else if (freeCount < halves) {
            return false;
        }
        long startBytes = extent.nextBytes;
        for (int half = 0; half < halves; half++) {
            CommandTracker tracker = trackers[free[freeCount - 1]];
            extent.nextBytes = startBytes;
            int lengthBytes = optional.build(tracker.slot, extent, half, noteOffset(tracker.slot));
            launch(tracker, extent, request, lengthBytes);
        }
        return true;
    }

    private long noteOffset(Slot slot) {
        return ((long) association.path.index * channel.entries + slot.index) * NOTE_BYTES;
    }

    /** Returns how many bytes the command covers. */
    private int buildWithoutData(Slot slot, IoType type, long offsetBytes, long wantedBytes) {
        slot.data.clear();
        if (type == IoType.FLUSH) {
            slot.command.reset(Opcode.FLUSH, nsid);
            return 0;
        }
        long firstBlock = offsetBytes >> blockShift;
        if (type == IoType.DISCARD) {
            int lengthBytes = (int) Math.min(wantedBytes, discardBytes);
            long rangeOffset = noteOffset(slot);
            Io.putRange(channel.payloads.segment(), rangeOffset, firstBlock, lengthBytes >> blockShift);
            Io.deallocate(slot.command, nsid, 1);
            slot.data.set(channel.payloads, rangeOffset, Io.RANGE_BYTES);
            return lengthBytes;
        }
        if (zeroesBytes > 0) {
            int lengthBytes = (int) Math.min(wantedBytes, zeroesBytes);
            Io.blocks(slot.command, Opcode.WRITE_ZEROES, nsid, firstBlock, lengthBytes >> blockShift, false);
            return lengthBytes;
        }
        Region zeroes = channel.zeroes;
        int lengthBytes = (int) Math.min(wantedBytes, Math.min(zeroes.sizeBytes(), transferBytes));
        Io.blocks(slot.command, Opcode.WRITE, nsid, firstBlock, lengthBytes >> blockShift, false);
        slot.data.set(zeroes, 0, lengthBytes);
        return lengthBytes;
    }
}
