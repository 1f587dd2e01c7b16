package io.nvmf4j.target.internal.queue;

import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.core.jfr.FlightEvents;
import io.nvmf4j.core.jfr.FlightEvents.CommandWatch;
import io.nvmf4j.core.jfr.FlightEvents.End;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.proto.fabrics.Endpoint;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** The target's state for the command in one slot of a queue pair. The queue's reactor owns it. */
public class TargetRequest extends BackendRequest {
    enum State {
        /** The slot is free, or the command is being checked. */
        IDLE,
        /** Waiting for a buffer from the {@link BufferPool}. */
        AWAITING_BUFFER,
        /** The transport is fetching the host's data. */
        FETCHING,
        /** Waiting for an event or for other commands. Nothing has been started, so the command can be dropped. */
        PARKED,
        /** The backend or the control reactor is working on it. The queue is not destroyed until it is answered. */
        EXECUTING,
        /** The transport is sending data to the host. */
        SENDING
    }

    /** A placeholder until the transport delivers the first command. */
    private static final Slot NO_SLOT = new Slot(0);

    public final QueuePair<?> queue;
    public Slot slot = NO_SLOT;
    State state = State.IDLE;

    /** The length of the command's data, according to its own fields. */
    public int transferBytes;

    /** The backend has an operation of this command, so only that operation's completion may end it. */
    public boolean inBackend;

    /** When the transport began the current transfer, by the clock and in {@link TransferWatchdog} ticks. */
    long transferStartNanos;

    int transferTick;

    BufferAccount.@Nullable Flow flow;
    public BufferPool.Share storageShare;
    boolean inSpare;
    int firstPage;
    int heldPages;

    /** Times the slot's I/O commands for Flight Recorder. Created when a recording first asks for that. */
    @Nullable
    CommandWatch watch;

    private @Nullable WaitQueue waitQueue;

    public TargetRequest(QueuePair<?> queue, BufferPool.Share storageShare) {
        this.queue = queue;
        this.storageShare = storageShare;
    }

    /** Marks the command as waiting, for something that holds no list from which it would have to be removed. */
    public final void park() {
        state = State.PARKED;
        waitQueue = null;
    }

    /** Marks the command as waiting in that queue. The caller adds it there. */
    public final void park(WaitQueue in) {
        state = State.PARKED;
        waitQueue = in;
    }

    /** Takes a parked command out of its wait queue. Returns false if it is in none. */
    public final boolean cancelWait() {
        return state == State.PARKED && waitQueue != null && waitQueue.cancel(this);
    }

    /** Executes a command that was parked after it got its data. */
    public final void resume() {
        queue.run(this);
    }

    /** Completes a command with a reply from the control path. */
    public final void respond(Reply reply) {
        queue.respond(this, reply);
    }

    final boolean isTransferring() {
        return state == State.FETCHING || state == State.SENDING;
    }

    final void startWatch(int controllerId, int queueId) {
        if (watch == null) {
            String peer = Endpoint.hostOf(queue.origin.remote().getAddress());
            watch = FlightEvents.commandWatch(End.TARGET, peer, controllerId, queueId);
        }
        watch.start();
    }

    /** Copies a reply's data to the buffer and pads it with zeroes, so that no data of an earlier command is sent. */
    final void fillBuffer(@Nullable MemorySegment reply) {
        MemorySegment buffer = slot.data.slice().fill((byte) 0);
        if (reply != null) {
            MemorySegment.copy(reply, 0, buffer, 0, Math.min(reply.byteSize(), buffer.byteSize()));
        }
    }

    @Override
    public void onComplete(int errno) {
        throw new IllegalStateException("only NVM commands are submitted to a backend");
    }
}
