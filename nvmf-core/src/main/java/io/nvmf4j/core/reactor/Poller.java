package io.nvmf4j.core.reactor;

/** A source of work that a reactor polls on every turn. No method may block. */
public interface Poller {
    /** Handles the work that is ready, and returns how many items that was. */
    int poll();

    /** Submits the work of this turn as one batch: one doorbell, ring submission or send. */
    default void flush() {}

    /**
     * Called before the reactor sleeps. The poller makes sure that new work will wake the reactor, through a watched
     * descriptor or {@link Reactor#wake}. The reactor then polls once more, for work that arrived meanwhile.
     *
     * @return false to keep the reactor awake
     */
    default boolean arm() {
        return true;
    }

    /**
     * Called when another method threw. The poller must fail the work that it was handling, because nothing else will
     * complete it. It keeps the rest of its work for the next poll.
     */
    void fail(RuntimeException cause);

    /** The order of pollers within a turn. It lets a command arrive, run and complete in a single turn. */
    enum Stage {
        /** Requests handed over by other threads. */
        INTAKE,
        NETWORK,
        BACKEND
    }
}
