package io.nvmf4j.initiator.internal;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.proto.ReservationRequest;
import org.jspecify.annotations.Nullable;

/**
 * One call's work, which becomes any number of commands. A front fills it in; from then until {@link #finished} it and
 * its memory belong to a lane. It is its own first extent, so that the usual case needs no other object.
 */
abstract class Operation extends Extent {
    Kind kind = Kind.FLUSH;
    long offsetBytes;
    long lengthBytes;

    /** Where the data lies, for a remote device. */
    @Nullable
    Region region;

    /** The offset of the data in the region, and in the buffer if there is one. */
    long memoryOffsetBytes;

    /** What keeps the range of a user's buffer busy. */
    @Nullable
    Claims claims;

    int outcome;

    /** The extents and commands that have yet to end. */
    int parts;

    /** Those of its parts that wait for a timer. */
    int delayedParts;

    /** Whether any of its commands may have changed the device. */
    boolean touched;

    /** For a flush: its place among the flushes; see {@link CacheLedger}. */
    long flushNumber;

    /** For a flush: how long it has waited for a queue on a controller that it must reach. */
    long waitedNanos;

    /** For a copy, whose own offset is the destination. */
    long sourceOffsetBytes;

    @Nullable
    ReservationRequest reservation;

    /** For a compare-and-write: what became of the half that ended first. */
    int firstHalfStatus = FusedPair.PENDING;

    @Override
    final Operation operation() {
        return this;
    }

    final void describe(Kind kind, long offsetBytes, long lengthBytes) {
        if (this.kind != kind) { // Spares the collector's write barrier.
            this.kind = kind;
        }
        this.offsetBytes = offsetBytes;
        this.lengthBytes = lengthBytes;
    }

    /** Notes the range of a buffer that was claimed for this operation. */
    final void use(Claims claims, long bufferOffsetBytes) {
        if (this.claims != claims) {
            this.claims = claims;
            this.region = claims.buffer.region;
        }
        this.memoryOffsetBytes = bufferOffsetBytes;
    }

    final void fail(int failure) {
        outcome = Outcome.merge(outcome, failure);
    }

    /** Whether the caller would rather fail than wait for a path. */
    boolean isAbandoned() {
        return false;
    }

    /** Called once, with the outcome set, on whichever thread runs the lane. It must not block. If it throws, it is called again. */
    abstract void finished();
}
