package io.nvmf4j.backends.channel;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import java.io.IOException;

/** A backend that works from the reactors themselves, without worker threads. */
public interface ChannelBackend extends Backend {
    /**
     * Called on the reactor, so it must not wait for the storage.
     *
     * @param pool where most data will lie, in case the engine gains by registering it; it outlives the channel
     */
    BackendChannel openChannel(Reactor reactor, Region pool) throws IOException;

    /** Whether its data is gone once this process is, so that nothing about it is worth storing. */
    default boolean endsWithProcess() {
        return false;
    }
}
