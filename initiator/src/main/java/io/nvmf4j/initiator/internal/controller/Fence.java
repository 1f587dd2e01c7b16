package io.nvmf4j.initiator.internal.controller;

/** Whether a controller's writes can still land. The control reactor decides once, and lanes read it. */
public final class Fence {
    public enum State {
        /** They can, so a write in doubt is held. */
        OPEN,

        /** They cannot, so a write in doubt may be retried or failed. */
        FENCED,

        /** We will never know, so a write in doubt fails and says so. */
        UNKNOWN
    }

    private volatile State state = State.OPEN;

    /** Set by a lane before it gives the controller up: a command there got no answer in time. */
    public volatile boolean commandTimedOut;

    public State state() {
        return state;
    }

    /** True if this was the decision. */
    public boolean decide(State decided) {
        if (state != State.OPEN) {
            return false;
        }
        state = decided;
        return true;
    }
}
