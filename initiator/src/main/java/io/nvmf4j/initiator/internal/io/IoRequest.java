package io.nvmf4j.initiator.internal.io;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.initiator.internal.model.IoType;
import io.nvmf4j.initiator.internal.model.Outcome;
import io.nvmf4j.proto.ReservationRequest;
import org.jspecify.annotations.Nullable;

/**
 * One call's work, which becomes any number of commands. A front fills it in; from then until {@link #finished} it and
 * its memory belong to a lane. It is its own first extent, so that the usual case needs no other object.
 */
public abstract class IoRequest extends Extent {
    public IoType type = IoType.FLUSH;
    public long offsetBytes;
    public long lengthBytes;

    /** Where the data lies, for a remote device. */
    public @Nullable Region region;

    /** The offset of the data in the region, and in the buffer if there is one. */
    public long memoryOffsetBytes;

    public int outcome;

    /** The extents and commands that have yet to end. */
    int parts;

    /** Those of its parts that wait for a timer. */
    int delayedParts;

    /** Whether any of its commands may have changed the device. */
    boolean mayHaveWritten;

    /** For a flush: its place among the flushes; see {@code UnflushedWriteTracker}. */
    public long flushNumber;

    /** For a flush: how long it has waited for a queue on a controller that it must reach. */
    public long waitedNanos;

    /** For a copy, whose own offset is the destination. */
    public long sourceOffsetBytes;

    public @Nullable ReservationRequest reservation;

    /** For a compare-and-write: what became of the half that ended first. */
    int firstHalfStatus = CompareAndWriteResult.PENDING;

    @Override
    final IoRequest request() {
        return this;
    }

    public final void describe(IoType type, long offsetBytes, long lengthBytes) {
        if (this.type != type) { // Spares the collector's write barrier.
            this.type = type;
        }
        this.offsetBytes = offsetBytes;
        this.lengthBytes = lengthBytes;
    }

    final void fail(int failure) {
        outcome = Outcome.merge(outcome, failure);
    }

    /** Whether the caller would rather fail than wait for a path. */
    public boolean isInterrupted() {
        return false;
    }

    /** Called once, with the outcome set, on whichever thread runs the lane. It must not block. If it throws, it is called again. */
    public abstract void finished();
}
