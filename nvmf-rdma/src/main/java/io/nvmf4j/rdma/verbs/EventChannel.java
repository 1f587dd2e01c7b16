package io.nvmf4j.rdma.verbs;

import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** An {@code rdma_event_channel}, on which the connection manager reports the events of its ids. Thread-safe. */
public interface EventChannel {
    /** Readable while an event waits. */
    int fd();

    CmId createId() throws IOException;

    /** The next event, copied and acknowledged, or null. It does not wait. */
    @Nullable
    CmEvent next() throws IOException;

    void close();
}
