package io.nvmf4j.rdma.verbs;

import java.io.IOException;

/** A completion queue with a channel of its own. One thread at a time calls it, and only close blocks or allocates. */
public interface CompletionQueue {
    /** Fills an array of {@code ibv_wc}, and returns how many entries, or a negative number if the queue is broken. */
    int poll(long arrayAddress, int maxEntries);

    /** Asks for one notification, of the next completion to be added. Returns false if the queue is broken. */
    boolean arm();

    /** Readable while a notification waits. */
    int fd();

    /** Takes and acknowledges a notification, if one waits. */
    void takeNotification();

    void close() throws IOException;
}
