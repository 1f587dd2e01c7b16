package io.nvmf4j.initiator.internal;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.jfr.FlightEvents;
import io.nvmf4j.core.jfr.FlightEvents.End;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.transport.HostQueue;
import io.nvmf4j.core.transport.Slot;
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
final class Link implements HostQueue.Handler {
    /** The room in {@link Lane#ranges} for each slot. */
    static final int NOTE_BYTES = Copy.RANGE_BYTES;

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
    boolean suspect;

    /** An exception has left the queue's state in doubt, so its controller is about to be given up. */
    boolean broken;

    private final Lane lane;
    private final CacheLedger ledger;
    private final CacheLedger.Cache cache;
    private final int nsid;
    private final int blockShift;
    private final int transferBytes;

    /** SPDK announces a volatile cache and ignores Force Unit Access, and nothing tells such targets from others. */
    private final boolean flushesDurableWrites;

    private final OptionalCommands optional;
    private final List<Extent> waitingFlushes = new ArrayList<>();
    private int zeroesBytes;
    private int discardBytes;
    private State state = State.OPENING;
    private @Nullable HostQueue queue;
    private @Nullable LinkAuthentication authentication;
    private Flight[] flights = new Flight[0];
    private int[] free = new int[0];
    private int freeCount;

    Link(Lane lane, Association association, int queueId) {
        this.lane = lane;
        this.association = association;
        this.queueId = queueId;
        this.ledger = lane.ledger;
        this.cache = association.cache;
        this.nsid = association.namespace.nsid();
        this.blockShift = Integer.numberOfTrailingZeros(association.namespace.blockSize());
        this.transferBytes = association.limits.transferBytes();
        this.flushesDurableWrites = !association.isOurs && association.controller.volatileWriteCache();
        this.optional = new OptionalCommands(association, lane.ranges);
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
        freeCount = flights.length;
        lane.onLinked(association);
        lane.control.execute(() -> Futures.complete(connected));
    }

    boolean hasRoom() {
        return freeCount > 0;
    }

    int outstanding() {
        return flights.length - freeCount;
    }

    /** Sends the next command of an extent, and advances the extent. There must be room; false if it needs more. */
    boolean send(Extent extent, Operation operation) {
        try {
            return buildAndSend(extent, operation);
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            broken = true; // If the command got its slot, it ends when the queue has drained.
            lane.repairs.onException(e);
            operation.fail(Outcome.INTERNAL_ERROR);
            extent.nextBytes = extent.endBytes;
            return true;
        }
    }

    private boolean buildAndSend(Extent extent, Operation operation) {
        Flight flight = flights[free[freeCount - 1]];
        Slot slot = flight.slot;
        Kind kind = operation.kind;
        long startBytes = extent.nextBytes;
        int lengthBytes;
        if (kind == Kind.READ || kind == Kind.WRITE || kind == Kind.WRITE_DURABLY) {
            lengthBytes = (int) Math.min(extent.endBytes - startBytes, transferBytes);
            Io.blocks(
                    slot.command,
                    kind == Kind.READ ? Opcode.READ : Opcode.WRITE,
                    nsid,
                    operation.offsetBytes + startBytes >> blockShift,
                    lengthBytes >> blockShift,
                    kind == Kind.WRITE_DURABLY);
            slot.data.set(
                    Objects.requireNonNull(operation.region), operation.memoryOffsetBytes + startBytes, lengthBytes);
        } else if (kind == Kind.DISCARD && discardBytes == 0) {
            extent.nextBytes = extent.endBytes; // A hint that this target cannot take.
            return true;
        } else if (kind != Kind.FLUSH && kind != Kind.DISCARD && kind != Kind.WRITE_ZEROES) {
            return sendOptional(extent, operation);
        } else {
            lengthBytes =
                    buildWithoutData(slot, kind, operation.offsetBytes + startBytes, extent.endBytes - startBytes);
        }
        launch(flight, extent, operation, lengthBytes);
        return true;
    }

    /** Sends a flush that must go to this controller, ahead of the lane's backlog. The extent counts as a part. */
    void flushHere(Extent extent) {
        if (hasRoom()) {
            send(extent, extent.operation());
            lane.endPart(extent.operation());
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

    int partsOf(Operation operation) {
        int parts = 0;
        for (Flight flight : flights) {
            parts += flight.operation == operation ? 1 : 0;
        }
        for (int i = 0; i < waitingFlushes.size(); i++) {
            parts += waitingFlushes.get(i).operation() == operation ? 1 : 0;
        }
        return parts;
    }

    boolean hasCommandOlderThan(int ticks) {
        for (Flight flight : flights) {
            if (flight.operation != null && lane.tick - flight.sentTick > ticks) {
                return true;
            }
        }
        return false;
    }

    /** Ends the queue, and its controller if the queue was in use. */
    void fail(String reason) {
        if (state == State.READY) {
            lane.control.execute(() -> association.path.lose(association, reason, true));
        }
        close(new IOException(reason));
        lane.reroute();
    }

    /** Ends the queue. The lane must be rerouted if it was in use. Idempotent. */
    void close(IOException reason) {
        if (state == State.DRAINING || state == State.ENDED) {
            return;
        }
        if (state != State.READY) {
            lane.control.execute(() -> connected.completeExceptionally(reason));
        }
        state = State.DRAINING;
        if (queue != null) {
            queue.disconnect();
        }
    }

    @Override
    public void onOpened(HostQueue opened) {
        queue = opened;
        lane.add(this);
        if (state != State.OPENING) {
            opened.disconnect();
            return;
        }
        state = State.CONNECTING;
        flights = new Flight[Math.min(opened.slotCount(), lane.entries - 1)];
        Arrays.setAll(flights, i -> new Flight(opened.slot(i)));
        free = new int[flights.length];
        Arrays.setAll(free, i -> free.length - 1 - i);
        Slot slot = opened.slot(0);
        Fabrics.connect(slot.command, queueId, flights.length + 1, 0, true);
        slot.data.set(association.connection.region, Connection.IO_CONNECT_OFFSET, ConnectData.BYTES);
        opened.send(slot);
    }

    @Override
    public void onResponse(Slot slot) {
        Flight flight = flights[slot.index];
        Operation operation = flight.operation;
        if (operation == null) {
            onConnectResponse(slot);
            return;
        }
        try {
            onAnswered(flight, operation, slot.completion.status());
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            broken = true;
            lane.repairs.failInHand(operation, Outcome.INTERNAL_ERROR, e);
        }
        if (!waitingFlushes.isEmpty() && hasRoom()) {
            flushHere(waitingFlushes.removeFirst());
        }
        lane.dispatch();
    }

    private void onAnswered(Flight flight, Operation operation, int status) {
        free[freeCount++] = flight.slot.index;
        flight.end(status);
        Kind kind = operation.kind;
        if (kind == Kind.COMPARE_AND_WRITE) {
            FusedPair.onHalf(lane, this, flight, operation, status);
        } else if (!Status.isSuccess(status)) {
            lane.recovery.onRefused(this, flight, operation, status);
        } else if (kind == Kind.FLUSH) {
            lane.recovery.onFlushed(this, flight, operation);
        } else if (kind == Kind.WRITE_DURABLY && flushesDurableWrites && !flight.isFlush()) {
            flushAfter(flight, operation);
        } else {
            if (kind.mutates) {
                operation.touched = true;
                if (kind != Kind.WRITE_DURABLY && kind != Kind.RESERVE) {
                    ledger.onWritten(cache);
                }
            }
            lane.endPart(operation);
        }
    }

    @Override
    public void onDisconnected(String reason) {
        fail("I/O queue " + queueId + ": " + reason);
    }

    @Override
    public void onDrained() {
        state = State.ENDED;
        for (Flight flight : flights) {
            if (flight.operation != null) {
                onUnanswered(flight, flight.operation);
            }
        }
        while (!waitingFlushes.isEmpty()) {
            lane.putFirst(waitingFlushes.removeFirst());
        }
        try {
            Objects.requireNonNull(queue).destroy();
        } finally {
            lane.remove(this);
            lane.control.execute(() -> Futures.complete(ended));
        }
    }

    private void onUnanswered(Flight flight, Operation operation) {
        try {
            flight.end(FlightEvents.UNANSWERED);
            if (operation.kind == Kind.COMPARE_AND_WRITE) {
                FusedPair.onHalf(lane, this, flight, operation, FusedPair.UNANSWERED);
            } else {
                lane.recovery.onUnanswered(this, flight, operation);
            }
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            lane.repairs.failInHand(operation, operation.kind.mutates ? Outcome.UNFENCED : Outcome.INTERNAL_ERROR, e);
        }
    }

    private void onConnectResponse(Slot slot) {
        if (state != State.CONNECTING) {
            throw new IllegalStateException("a response for slot " + slot.index + ", which has no command");
        } else if (authentication != null) {
            authentication.onResponse(slot);
        } else if (!Status.isSuccess(slot.completion.status())) {
            close(Refusal.ofConnect(
                    slot.completion, queueId, association.connection.nqn, association.connection.options));
        } else if ((slot.completion.result() & Fabrics.AUTHENTICATION_REQUIRED) != 0) {
            authentication = new LinkAuthentication(this, lane, Objects.requireNonNull(queue));
            authentication.start();
        } else {
            becomeReady();
        }
    }

    private void launch(Flight flight, Extent extent, Operation operation, int lengthBytes) {
        flight.startBytes = extent.nextBytes;
        flight.lengthBytes = lengthBytes;
        flight.attempts = extent.attempts;
        extent.nextBytes += lengthBytes;
        operation.parts++;
        transmit(flight, operation);
    }

    /**
     * Sends a flush in the slot of a durable write that was just answered. The flight keeps the write's range, so if the
     * flush is lost or must be retried, the write is sent again too. That is why the ledger need not know of it.
     */
    private void flushAfter(Flight flight, Operation operation) {
        operation.touched = true;
        buildWithoutData(flight.slot, Kind.FLUSH, 0, 0);
        transmit(flight, operation);
    }

    /** The flight must be the next free one. */
    private void transmit(Flight flight, Operation operation) {
        freeCount--;
        flight.operation = operation;
        flight.sentTick = lane.tick;
        if (FlightEvents.timesCommands()) {
            startWatch(flight);
        }
        Objects.requireNonNull(queue).send(flight.slot);
    }

    private void startWatch(Flight flight) {
        if (flight.watch == null) {
            String peer = association.connection.uri.endpoint().toString();
            flight.watch = FlightEvents.commandWatch(End.HOST, peer, association.controller.controllerId(), queueId);
        }
        flight.watch.start();
    }

    /** As {@link #send}, for the commands that a target may lack. A fused pair leaves in one go, or waits. */
    private boolean sendOptional(Extent extent, Operation operation) {
        int halves = operation.kind == Kind.COMPARE_AND_WRITE ? 2 : 1;
        if (!optional.abilities.allows(operation) || flights.length < halves) {
            operation.fail(Outcome.UNSUPPORTED);
            return true;
        } else if (freeCount < halves) {
            return false;
        }
        long startBytes = extent.nextBytes;
        for (int half = 0; half < halves; half++) {
            Flight flight = flights[free[freeCount - 1]];
            extent.nextBytes = startBytes;
            int lengthBytes = optional.build(flight.slot, extent, half, noteOffset(flight.slot));
            launch(flight, extent, operation, lengthBytes);
        }
        return true;
    }

    private long noteOffset(Slot slot) {
        return ((long) association.path.index * lane.entries + slot.index) * NOTE_BYTES;
    }

    /** Returns how many bytes the command covers. */
    private int buildWithoutData(Slot slot, Kind kind, long offsetBytes, long wantedBytes) {
        slot.data.clear();
        if (kind == Kind.FLUSH) {
            slot.command.reset(Opcode.FLUSH, nsid);
            return 0;
        }
        long firstBlock = offsetBytes >> blockShift;
        if (kind == Kind.DISCARD) {
            int lengthBytes = (int) Math.min(wantedBytes, discardBytes);
            long rangeOffset = noteOffset(slot);
            Io.putRange(lane.ranges.segment(), rangeOffset, firstBlock, lengthBytes >> blockShift);
            Io.deallocate(slot.command, nsid, 1);
            slot.data.set(lane.ranges, rangeOffset, Io.RANGE_BYTES);
            return lengthBytes;
        }
        if (zeroesBytes > 0) {
            int lengthBytes = (int) Math.min(wantedBytes, zeroesBytes);
            Io.blocks(slot.command, Opcode.WRITE_ZEROES, nsid, firstBlock, lengthBytes >> blockShift, false);
            return lengthBytes;
        }
        Region zeroes = lane.zeroes;
        int lengthBytes = (int) Math.min(wantedBytes, Math.min(zeroes.sizeBytes(), transferBytes));
        Io.blocks(slot.command, Opcode.WRITE, nsid, firstBlock, lengthBytes >> blockShift, false);
        slot.data.set(zeroes, 0, lengthBytes);
        return lengthBytes;
    }
}
