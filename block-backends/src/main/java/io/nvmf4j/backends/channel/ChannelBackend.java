package io.nvmf4j.backends.channel;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import java.io.IOException;

/** A backend that provides its own I/O channels, so the target need not call it on worker threads. */
public interface ChannelBackend extends Backend {
    /**
     * Called on the reactor, so it must not wait for the storage.
     *
     * @param pool the memory of most requests, which the engine may register; it outlives the channel
     */
    BackendChannel openChannel(Reactor reactor, Region pool) throws IOException;

    /** Whether the data is gone when this process ends. The target then stores no state for it. */
    default boolean endsWithProcess() {
        return false;
    }
}
