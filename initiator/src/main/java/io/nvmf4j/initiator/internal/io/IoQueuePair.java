package io.nvmf4j.initiator.internal.io;

import io.nvmf4j.core.collect.IntStack;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.jfr.FlightEvents;
import io.nvmf4j.core.jfr.FlightEvents.End;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.core.transport.HostQueue;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.initiator.internal.controller.Association;
import io.nvmf4j.initiator.internal.controller.UnflushedWriteTracker;
import io.nvmf4j.initiator.internal.model.IoType;
import io.nvmf4j.initiator.internal.model.Outcome;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Status;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * One NVMe I/O queue pair of a channel. It tracks the outstanding commands, and handles their completions. It is
 * created on the control reactor, where its two futures complete. Everything else belongs to the channel's thread.
 */
final class IoQueuePair implements HostQueue.Handler {

    private enum State {
        OPENING,
        CONNECTING,
        READY,
        DRAINING,
        ENDED
    }

    final Association association;
    final int queueId;
    final CommandBuilder commands;
    final CompletableFuture<Void> connected = new CompletableFuture<>();
    final CompletableFuture<Void> ended = new CompletableFuture<>();

    /** Set by a path error. The queue pair is not used until the control reactor sends a new table of paths. */
    boolean hasPathError;

    /** An exception has left the queue's state unknown, so its controller is about to be given up. */
    boolean broken;

    private final IoChannel channel;
    private final UnflushedWriteTracker unflushedWrites;
    private final UnflushedWriteTracker.Cache cache;

    /** SPDK reports a volatile cache but ignores Force Unit Access. Such targets cannot be told from others. */
    private final boolean flushesDurableWrites;

    private final List<Extent> waitingFlushes = new ArrayList<>();
    private State state = State.OPENING;
    private @Nullable HostQueue queue;
    private @Nullable QueuePairHandshake handshake;
    private CommandTracker[] trackers = new CommandTracker[0];
    private IntStack freeSlots = IntStack.ofIndexes(0);

    /** Why the queue pair failed while it was in use, if it did. */
    private volatile @Nullable String lossReason;

    IoQueuePair(IoChannel channel, Association association, int queueId) {
        this.channel = channel;
        this.association = association;
        this.queueId = queueId;
        this.unflushedWrites = channel.unflushedWrites;
        this.cache = association.cache;
        this.flushesDurableWrites = !association.isNvmf4j && association.info.volatileWriteCache();
        this.commands = new CommandBuilder(association, channel);
    }

    boolean isReady() {
        return state == State.READY;
    }

    boolean isConnecting() {
        return state == State.CONNECTING;
    }

    void becomeReady() {
        state = State.READY;
        endHandshake();
        channel.onConnected(association);
        channel.control.execute(() -> Futures.complete(connected));
    }

    boolean hasRoom() {
        return !freeSlots.isEmpty();
    }

    int outstanding() {
        return trackers.length - freeSlots.size();
    }

    /** Sends the extent's next command and advances it. A slot must be free. Returns false if two are needed. */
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
        boolean isFused = request.type == IoType.COMPARE_AND_WRITE;
        if (!commands.supports(request) || (isFused && trackers.length < 2)) {
            if (request.type != IoType.DISCARD) { // A discard is only a hint.
                request.fail(Outcome.UNSUPPORTED);
            }
            extent.nextBytes = extent.endBytes;
            return true;
        } else if (isFused && freeSlots.size() < 2) {
            return false; // The two commands of a fused operation must be sent together.
        }
        CommandTracker tracker = trackers[freeSlots.peek()];
        int lengthBytes = commands.build(tracker.slot, request, extent.nextBytes, extent.endBytes - extent.nextBytes);
        launch(tracker, extent, request, lengthBytes);
        if (isFused) {
            CommandTracker write = trackers[freeSlots.peek()];
            launch(write, extent, request, commands.fused(write.slot, request, Command.FUSE_SECOND));
        }
        extent.nextBytes += lengthBytes;
        return true;
    }

    /** Sends a flush to this very controller, ahead of the wait queue. Its request already counts the extent. */
    void flushHere(Extent extent) {
        if (hasRoom()) {
            send(extent, extent.request());
            channel.endPart(extent.request());
        } else {
            waitingFlushes.add(extent);
        }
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

    /** Disconnects the queue pair. If it was in use, its controller is given up too. */
    void fail(String reason) {
        if (state == State.READY) {
            lossReason = reason;
            channel.control.execute(this::reportLoss);
        }
        close(new IOException(reason));
        channel.reroute();
    }

    /** On the control reactor: tells the path if this queue pair has failed in use. A second report has no effect. */
    void reportLoss() {
        String reason = lossReason;
        if (reason != null) {
            association.listener.onLost(association, reason, true);
        }
    }

    /** Disconnects the queue pair. If it was in use, the caller must then reroute the channel. Idempotent. */
    void close(IOException reason) {
        if (state == State.DRAINING || state == State.ENDED) {
            return;
        }
        if (state != State.READY) {
            channel.control.execute(() -> connected.completeExceptionally(reason));
        }
        state = State.DRAINING;
        endHandshake();
        if (queue != null) {
            queue.disconnect();
        }
    }

    @Override
    public void onOpened(HostQueue opened) {
        queue = opened;
        channel.queuePairs.add(this);
        if (state != State.OPENING) {
            opened.disconnect();
            return;
        }
        state = State.CONNECTING;
        trackers = new CommandTracker[Math.min(opened.slotCount(), channel.entries - 1)];
        Arrays.setAll(trackers, i -> new CommandTracker(opened.slot(i)));
        freeSlots = IntStack.ofIndexes(trackers.length);
        handshake = new QueuePairHandshake(this, channel, opened);
        handshake.sendConnect(trackers.length + 1);
    }

    @Override
    public void onResponse(Slot slot) {
        CommandTracker tracker = trackers[slot.index];
        IoRequest request = tracker.request;
        if (request == null) {
            if (state != State.CONNECTING || handshake == null) {
                throw new IllegalStateException("a response for slot " + slot.index + ", which has no command");
            }
            handshake.onResponse(slot);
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
        freeSlots.push(tracker.slot.index);
        tracker.end(status);
        IoType type = request.type;
        if (type == IoType.COMPARE_AND_WRITE) {
            channel.retries.onFusedCommand(this, tracker, request, status);
        } else if (!Status.isSuccess(status)) {
            channel.retries.onRefused(this, tracker, request, status);
        } else if (type == IoType.FLUSH) {
            channel.retries.onFlushed(this, tracker, request);
        } else if (type == IoType.WRITE_DURABLY && flushesDurableWrites && !tracker.isFlush()) {
            // The Flush reuses the write's tracker, which keeps the write's range. So if the Flush is lost or must be
            // retried, the write is sent again too, and it need not be recorded as unflushed.
            request.mayHaveWritten = true;
            commands.flush(tracker.slot);
            transmit(tracker, request);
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
    public void onDisconnected(String reason, DisconnectKind kind) {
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

    private void endHandshake() {
        if (handshake != null) {
            handshake.end();
            handshake = null;
        }
    }

    private void onUnanswered(CommandTracker tracker, IoRequest request) {
        try {
            tracker.end(FlightEvents.UNANSWERED);
            if (request.type == IoType.COMPARE_AND_WRITE) {
                channel.retries.onFusedCommand(this, tracker, request, RetryHandler.UNANSWERED);
            } else {
                channel.retries.onUnanswered(this, tracker, request);
            }
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            channel.exceptions.failCurrent(
                    request, request.type.mutates ? Outcome.UNFENCED : Outcome.INTERNAL_ERROR, e);
        }
    }

    private void launch(CommandTracker tracker, Extent extent, IoRequest request, int lengthBytes) {
        tracker.startBytes = extent.nextBytes;
        tracker.lengthBytes = lengthBytes;
        tracker.attempts = extent.attempts;
        request.parts++;
        transmit(tracker, request);
    }

    /** The tracker must belong to the next free slot. */
    private void transmit(CommandTracker tracker, IoRequest request) {
        freeSlots.pop();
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
}
