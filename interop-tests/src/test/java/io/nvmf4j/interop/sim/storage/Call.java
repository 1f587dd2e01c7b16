package io.nvmf4j.interop.sim.storage;

/** One I/O call as its caller saw it. Its start and end are values of {@code World.nextOrder}. */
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
        /** It may have written, but will not write later. */
        FAILED,
        /** It may write at any time. So may a call that has not ended. */
        UNKNOWN
    }

    /** Its number among the calls on its disk, from 1. */
    public final int id;

    public final Kind kind;
    public final int firstBlock;
    public final int blockCount;

    final DiskHandle diskHandle;
    final long start;
    long end = NEVER;
    Outcome outcome = Outcome.UNKNOWN;

    private final String caller;

    Call(int id, DiskHandle diskHandle, String caller, Kind kind, int firstBlock, int blockCount, long start) {
        this.id = id;
        this.diskHandle = diskHandle;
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
        return end == NEVER && diskHandle.killedAt == NEVER;
    }

    public long valueFor(int block) {
        return kind.writesData() ? BlockValues.value(id, diskHandle.disk.number, block) : BlockValues.ZEROES;
    }

    boolean mayChange(int block) {
        return kind.mutates()
                && block >= firstBlock
                && block < firstBlock + blockCount
                && outcome != Outcome.FAILED_UNTOUCHED;
    }

    /** The point after which this call can no longer overwrite the data of a new one. */
    long fencedAt() {
        return outcome == Outcome.UNKNOWN ? diskHandle.takenOverAt : end;
    }

    @Override
    public String toString() {
        return "call " + id + " (" + kind + (kind == Kind.FLUSH ? "" : " " + firstBlock + "+" + blockCount) + " on "
                + diskHandle.disk + " by " + caller + ")";
    }
}
