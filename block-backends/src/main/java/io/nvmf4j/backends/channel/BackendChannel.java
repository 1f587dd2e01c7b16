package io.nvmf4j.backends.channel;

/** One reactor's way into one backend. That reactor owns it, and the channel keeps itself polled there. */
public interface BackendChannel {
    /** Takes the request. Without room for it, the channel keeps it waiting; it never refuses. */
    void submit(BackendRequest request);

    /** Called when no request is outstanding. */
    void close();
}
