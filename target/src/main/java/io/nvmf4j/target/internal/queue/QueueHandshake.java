package io.nvmf4j.target.internal.queue;

/** Handles the Connect and authentication commands of one {@link QueuePair}. It is called on that queue's reactor. */
public interface QueueHandshake {
    void onOpened();

    /**
     * Checks a Connect, an authentication command, or any command that arrives before the queue has a controller. Sets the
     * request's {@code transferBytes}, and returns a status.
     */
    int check(TargetRequest request);

    /** Runs a command that passed {@link #check} and has its data. */
    void execute(TargetRequest request);

    void onClosed(String reason);
}
