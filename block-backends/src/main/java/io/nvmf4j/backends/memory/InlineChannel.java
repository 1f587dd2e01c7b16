package io.nvmf4j.backends.memory;

import io.nvmf4j.backends.channel.BackendChannel;
import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.backends.channel.RequestLine;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.reactor.Poller;
import io.nvmf4j.core.reactor.Reactor;
import org.jspecify.annotations.Nullable;

/** Runs requests that never wait, on the reactor that owns it, later in the turn that submitted them. */
abstract class InlineChannel implements BackendChannel, Poller {
    private final Reactor reactor;
    private final RequestLine line = new RequestLine();
    private @Nullable BackendRequest running;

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
            running = request;
            int errno = run(request);
            running = null;
            request.onComplete(errno);
        }
        return count;
    }

    @Override
    public final void fail(RuntimeException cause) {
        BackendRequest request = running;
        running = null;
        if (request != null) {
            request.onComplete(Errno.EIO);
        }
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
