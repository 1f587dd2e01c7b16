package io.nvmf4j.interop.sim.storage;

/** One call as its caller saw it. Its start and end are places in the world's order. The world's thread owns it. */
public final class Call {
    static final long NEVER = Long.MAX_VALUE;

    public enum Kind {
        READ,
        WRITE,
        WRITE_DURABLY,
        FLUSH,
        DISCARD,
        WRITE_ZEROES;

        public boolean writesData() {
            return this == WRITE || this == WRITE_DURABLY;
        }

        boolean mutates() {
            return this != READ && this != FLUSH;
        }
    }

    /** What the caller was told. */
    public enum Outcome {
        SUCCEEDED,
        FAILED_UNTOUCHED,
        /** It may have written, but writes no more. */
        FAILED,
        /** It may write at any time. So may a call that has not ended. */
        UNKNOWN
    }

    /** Counts the calls on its disk. */
    public final int id;

    public final Kind kind;
    public final int firstBlock;
    public final int blockCount;

    final Opening opening;
    final long start;
    long end = NEVER;
    Outcome outcome = Outcome.UNKNOWN;

    private final String caller;

    Call(int id, Opening opening, String caller, Kind kind, int firstBlock, int blockCount, long start) {
        this.id = id;
        this.opening = opening;
        this.caller = caller;
        this.kind = kind;
        this.firstBlock = firstBlock;
        this.blockCount = blockCount;
        this.start = start;
    }

    public boolean succeeded() {
        return outcome == Outcome.SUCCEEDED;
    }

    /** Whether a living caller still waits for it. */
    public boolean isPending() {
        return end == NEVER && opening.killedAt == NEVER;
    }

    public long valueFor(int block) {
        return kind.writesData() ? Blocks.value(id, opening.disk.number, block) : Blocks.ZEROES;
    }

    boolean mayChange(int block) {
        return kind.mutates()
                && block >= firstBlock
                && block < firstBlock + blockCount
                && outcome != Outcome.FAILED_UNTOUCHED;
    }

    /** A call that starts after this point is safe from being overwritten by this one. */
    long harmlessFrom() {
        return outcome == Outcome.UNKNOWN ? opening.succeededAt : end;
    }

    @Override
    public String toString() {
        return "call " + id + " (" + kind + (kind == Kind.FLUSH ? "" : " " + firstBlock + "+" + blockCount) + " on "
                + opening.disk + " by " + caller + ")";
    }
}
