package io.nvmf4j.rdma.verbs;

import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** Where the connection manager reports on a set of ids. Thread-safe. */
public interface EventChannel {
    /** Readable while an event waits. */
    int fd();

    CmId createId() throws IOException;

    /** The next event, copied and acknowledged, or null. It does not wait. */
    @Nullable
    CmEvent next() throws IOException;

    void close();
}
