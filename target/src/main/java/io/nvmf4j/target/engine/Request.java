package io.nvmf4j.target.engine;

import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.core.jfr.FlightEvents;
import io.nvmf4j.core.jfr.FlightEvents.CommandWatch;
import io.nvmf4j.core.jfr.FlightEvents.End;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.proto.Endpoint;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** The target's state for the command in one slot. Its queue's reactor owns it. */
final class Request extends BackendRequest {
    /** Who has to act before the command can go on. */
    enum State {
        /** Nobody: the slot is the transport's, or the command is being checked. */
        IDLE,
        /** The pool. */
        AWAITING_BUFFER,
        /** The transport. */
        FETCHING,
        /** An event, or other writes. It has started nothing, so it can be dropped. */
        PARKED,
        /** The backend or the control reactor. The queue outlives it. */
        EXECUTING,
        /** The transport. */
        SENDING
    }

    /** Stands in until the transport delivers the first command. */
    private static final Slot NO_SLOT = new Slot(0);

    final ServedQueue queue;
    Slot slot = NO_SLOT;
    State state = State.IDLE;

    /** What the command moves, as its own fields say. */
    int transferBytes;

    /** When the transport was given a transfer. */
    long transferStartNanos;

    /** The {@link TransferWatch}'s tick at that time. */
    int transferTick;

    BufferAccount.@Nullable Flow flow;
    BufferPool.Share storageShare;
    boolean inSpare;
    int firstPage;
    int heldPages;

    /** For an I/O command that passed its checks: the namespace, which stays open until the command lets go of it. */
    @Nullable
    NamespaceLane namespace;

    /** For Dataset Management: the next range. */
    int rangeIndex;

    /** The time of the turn in which an I/O command came. */
    long arrivedNanos;

    /** For an I/O command: it is more than the one backend operation that {@link #operation} names as its nearest kin. */
    boolean composite;

    /** Another host has preempted its host, and it must not reach the storage any more. */
    boolean aborted;

    /** For a write: its place among those that its {@link Gate} holds, or has let through. */
    long order;

    /** The other half of a fused pair. */
    @Nullable
    Request partner;

    /** Made when a recording first wants the slot's I/O commands timed. */
    @Nullable
    CommandWatch watch;

    boolean inBackend;

    /** Its {@link Gate} counts it as a write that is under way. */
    boolean inGate;

    /** For a write: its connection ended while the backend had it. */
    boolean orphaned;

    Request(ServedQueue queue, BufferPool.Share storageShare) {
        this.queue = queue;
        this.storageShare = storageShare;
    }

    boolean isFused() {
        return slot.command.fuse() != 0;
    }

    boolean isTransferring() {
        return state == State.FETCHING || state == State.SENDING;
    }

    void startWatch(int controllerId, int queueId) {
        if (watch == null) {
            String peer = Endpoint.hostOf(queue.origin.remote().getAddress());
            watch = FlightEvents.commandWatch(End.TARGET, peer, controllerId, queueId);
        }
        watch.start();
    }

    /** Copies a reply's data to the buffer. Zeroes follow it, so that nothing of an earlier command is sent. */
    void fillBuffer(@Nullable MemorySegment reply) {
        MemorySegment buffer = slot.data.slice().fill((byte) 0);
        if (reply != null) {
            MemorySegment.copy(reply, 0, buffer, 0, Math.min(reply.byteSize(), buffer.byteSize()));
        }
    }

    boolean changesData() {
        return operation != Operation.READ && operation != Operation.FLUSH;
    }

    @Override
    public void onComplete(int errno) {
        try {
            ((IoQueue) queue).onBackendDone(this, errno);
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            onBackendPathError(e);
        }
    }

    /** Handling a completion threw, so nothing more will come from the backend. */
    void onBackendPathError(Throwable cause) {
        try {
            if (namespace != null) {
                namespace.onLeftBackend(this);
            }
        } finally {
            queue.onInternalError(this, cause);
        }
    }
}
