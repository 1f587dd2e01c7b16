package io.nvmf4j.initiator.internal.io;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.initiator.internal.controller.UnflushedWriteTracker;
import io.nvmf4j.initiator.internal.model.IoType;
import io.nvmf4j.initiator.internal.model.Outcome;
import io.nvmf4j.proto.nvm.ReservationRequest;
import org.jspecify.annotations.Nullable;

/**
 * The work of one call, which becomes any number of commands. The API fills it in. From then until {@link #finished}, a
 * channel owns the request and its memory. It is its own first extent, so the usual case needs no other object.
 */
public abstract class IoRequest extends Extent {
    /** In place of a status: the command has not ended. */
    static final int PENDING = -1;

    public IoType type = IoType.FLUSH;
    public long offsetBytes;
    public long lengthBytes;

    /** The registered memory that holds the data, on a remote device. */
    public @Nullable Region region;

    /** The offset of the data in the region, and in the buffer if there is one. */
    public long memoryOffsetBytes;

    public int outcome;

    /** How many of its extents and commands have not ended. */
    int parts;

    /** How many of those parts wait for a retry timer. */
    int delayedParts;

    /** Whether any of its commands may have changed the device. */
    boolean mayHaveWritten;

    /** For a flush: its number from {@link UnflushedWriteTracker#beginFlush}. */
    public long flushNumber;

    /** For a flush: how long it has waited for a queue on a controller that it must reach. */
    public long waitedNanos;

    /** For a copy. Its {@link #offsetBytes} is the destination. */
    public long sourceOffsetBytes;

    public @Nullable ReservationRequest reservation;

    /** For a compare-and-write: the status of whichever of its two commands ended first. */
    int firstFusedStatus;

    @Override
    final IoRequest request() {
        return this;
    }

    public final void describe(IoType type, long offsetBytes, long lengthBytes) {
        if (this.type != type) { // Avoids the garbage collector's write barrier.
            this.type = type;
        }
        this.offsetBytes = offsetBytes;
        this.lengthBytes = lengthBytes;
    }

    final void fail(int failure) {
        outcome = Outcome.merge(outcome, failure);
    }

    /** Whether the caller was interrupted, so that the request must fail instead of waiting for a path. */
    public boolean isInterrupted() {
        return false;
    }

    /** Called on the channel's thread once the outcome is set. It must not block. If it throws, it is called again. */
    public abstract void finished();
}
