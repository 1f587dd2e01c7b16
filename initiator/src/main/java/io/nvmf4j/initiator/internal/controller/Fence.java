package io.nvmf4j.initiator.internal.controller;

/** Whether a controller's writes can still land. The control reactor decides once, and I/O channels read it. */
public final class Fence {
    public enum State {
        /** A write in doubt waits. */
        MAY_STILL_WRITE,

        /** No write can land any more, so a write in doubt may be retried or failed. */
        FENCED,

        /** Whether writes can land cannot be known, so a write in doubt fails with an unknown outcome. */
        UNKNOWN
    }

    private volatile State state = State.MAY_STILL_WRITE;

    /** An I/O channel sets this before it reports the controller lost because a command timed out. */
    public volatile boolean commandTimedOut;

    public State state() {
        return state;
    }

    /** Returns false, and changes nothing, if the state was decided before. */
    public boolean decide(State decided) {
        if (state != State.MAY_STILL_WRITE) {
            return false;
        }
        state = decided;
        return true;
    }
}
