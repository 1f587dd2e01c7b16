package io.nvmf4j.core.reactor;

/** A source of work that a reactor steps on every turn. No method may block. */
public interface Poller {
    /** Handles what is ready, and returns how much that was. */
    int poll();

    /** Submits what this turn gathered: the one doorbell, ring submit or send. */
    default void flush() {}

    /**
     * Asks for a notification, through a watched descriptor or {@link Reactor#wake}, of whatever comes next. The reactor
     * then polls once more before it sleeps.
     *
     * @return false to keep the reactor awake
     */
    default boolean arm() {
        return true;
    }

    /**
     * Called when another method threw. The poller ends whatever it had in hand, since nothing else ever will, and keeps
     * the rest of its work for the next poll.
     */
    void fail(RuntimeException cause);

    /** The order of pollers within a turn, which lets a command arrive, run and be answered in one. */
    enum Stage {
        /** Requests handed over by other threads. */
        INTAKE,
        NETWORK,
        BACKEND
    }
}
