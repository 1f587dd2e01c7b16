package io.nvmf4j.backends.channel;

/** One reactor's I/O channel to one backend. That reactor owns it. The channel registers its own poller. */
public interface BackendChannel {
    /** Accepts the request, always. A channel that has no room for it queues it. */
    void submit(BackendRequest request);

    /** Called when no request is outstanding. */
    void close();
}
