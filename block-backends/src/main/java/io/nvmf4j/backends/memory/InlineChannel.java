package io.nvmf4j.backends.memory;

import io.nvmf4j.backends.channel.BackendChannel;
import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.backends.channel.RequestLine;
import io.nvmf4j.core.reactor.Poller;
import io.nvmf4j.core.reactor.Reactor;

/** Runs requests that never wait, on the reactor that owns it, later in the turn that submitted them. */
abstract class InlineChannel implements BackendChannel, Poller {
    private final Reactor reactor;
    private final RequestLine line = new RequestLine();

    InlineChannel(Reactor reactor) {
        this.reactor = reactor;
    }

    final BackendChannel start() {
        reactor.add(Stage.BACKEND, this);
        return this;
    }

    /** Returns 0 or a positive error number. */
    abstract int run(BackendRequest request);

    @Override
    public final void submit(BackendRequest request) {
        line.add(request);
    }

    /** What a completion submits waits for the next pass, so that one channel cannot keep the reactor. */
    @Override
    public final int poll() {
        int count = 0;
        for (int limit = line.size(); count < limit && !line.isEmpty(); count++) {
            BackendRequest request = line.remove();
            request.onComplete(run(request));
        }
        return count;
    }

    /** For requests from descriptor handlers and timers, which run after the pollers. */
    @Override
    public final void flush() {
        poll();
    }

    @Override
    public final boolean arm() {
        return line.isEmpty();
    }

    @Override
    public final void close() {
        reactor.remove(this);
    }
}
