package io.nvmf4j.interop.sim.storage;

import io.nvmf4j.backends.channel.BackendChannel;
import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.backends.channel.ChannelBackend;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import java.lang.foreign.MemorySegment;

/** A backend that the target can use only through channels. */
public abstract class SimulatedBackend implements ChannelBackend {
    /** Starts a request. It must complete later, on the reactor. */
    protected abstract void start(BackendRequest request, Reactor reactor);

    @Override
    public BackendChannel openChannel(Reactor reactor, Region pool) {
        return new BackendChannel() {
            @Override
            public void submit(BackendRequest request) {
                start(request, reactor);
            }

            @Override
            public void close() {}
        };
    }

    @Override
    public void read(long offsetBytes, MemorySegment into) {
        throw new UnsupportedOperationException("the target reads through channels");
    }

    @Override
    public void write(long offsetBytes, MemorySegment from) {
        throw new UnsupportedOperationException("the target writes through channels");
    }
}
