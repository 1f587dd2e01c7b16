package io.nvmf4j.rdma.verbs;

import java.io.IOException;

/**
 * A completion queue with its own completion channel. One thread at a time calls it. Only {@link #close} blocks or
 * allocates.
 */
public interface CompletionQueue {
    /** Fills an array of {@code ibv_wc}, and returns how many entries, or a negative number if the queue is broken. */
    int poll(long arrayAddress, int maxEntries);

    /** Requests one notification, for the next completion that is added. Returns false if the queue has failed. */
    boolean arm();

    /** Readable while a notification waits. */
    int fd();

    /** Takes and acknowledges a notification, if one waits. */
    void takeNotification();

    void close() throws IOException;
}
