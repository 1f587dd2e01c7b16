package io.nvmf4j.interop.sim;

import io.nvmf4j.initiator.ConnectionLostException;
import io.nvmf4j.initiator.NvmeException;

/** One call as its caller saw it. Its start and end are places in the world's order. The world's thread owns it. */
final class Call {
    static final long NEVER = Long.MAX_VALUE;

    enum Kind {
        READ,
        WRITE,
        WRITE_DURABLY,
        FLUSH,
        DISCARD,
        WRITE_ZEROES;

        boolean writesData() {
            return this == WRITE || this == WRITE_DURABLY;
        }

        boolean mutates() {
            return this != READ && this != FLUSH;
        }
    }

    final int id;
    final Kind kind;
    final int firstBlock;
    final int blockCount;
    final long start;
    long end = NEVER;
    NvmeException failure;

    Call(int id, Kind kind, int firstBlock, int blockCount, long start) {
        this.id = id;
        this.kind = kind;
        this.firstBlock = firstBlock;
        this.blockCount = blockCount;
        this.start = start;
    }

    boolean succeeded() {
        return end != NEVER && failure == null;
    }

    boolean mayChange(int block) {
        return kind.mutates()
                && block >= firstBlock
                && block < firstBlock + blockCount
                && (failure == null || failure.mayHaveWritten());
    }

    long valueFor(int block) {
        return kind.writesData() ? Blocks.value(id, block) : Blocks.ZEROES;
    }

    /** A call that starts after this point is safe from being overwritten by this one. */
    long harmlessFrom() {
        return failure instanceof ConnectionLostException lost && lost.outcomeUnknown() ? NEVER : end;
    }

    @Override
    public String toString() {
        return "call " + id + " (" + kind + (kind == Kind.FLUSH ? "" : " " + firstBlock + "+" + blockCount) + ")";
    }
}
