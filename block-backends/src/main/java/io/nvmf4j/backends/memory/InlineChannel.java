package io.nvmf4j.backends.memory;

import io.nvmf4j.backends.channel.BackendChannel;
import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.backends.channel.RequestQueue;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.reactor.Poller;
import io.nvmf4j.core.reactor.Reactor;
import java.util.function.ToIntFunction;
import org.jspecify.annotations.Nullable;

/** An I/O channel for requests that never block. Its reactor runs them later in the turn that submitted them. */
final class InlineChannel implements BackendChannel, Poller {
    private final Reactor reactor;
    private final ToIntFunction<BackendRequest> run;
    private final RequestQueue queue = new RequestQueue();
    private @Nullable BackendRequest running;

    /** The function runs one request, and returns 0 or a positive errno. */
    InlineChannel(Reactor reactor, ToIntFunction<BackendRequest> run) {
        this.reactor = reactor;
        this.run = run;
        reactor.add(Stage.BACKEND, this);
    }

    @Override
    public void submit(BackendRequest request) {
        queue.add(request);
    }

    /** A request that a completion submits waits for the next poll, so that one channel cannot starve the reactor. */
    @Override
    public int poll() {
        int count = 0;
        for (int limit = queue.size(); count < limit && !queue.isEmpty(); count++) {
            BackendRequest request = queue.remove();
            running = request;
            int errno = run.applyAsInt(request);
            running = null;
            request.onComplete(errno);
        }
        return count;
    }

    @Override
    public void fail(RuntimeException cause) {
        BackendRequest request = running;
        running = null;
        if (request != null) {
            request.onComplete(Errno.EIO);
        }
    }

    /** Runs the requests from descriptor handlers and timers, which come after the pollers in a turn. */
    @Override
    public void flush() {
        poll();
    }

    @Override
    public boolean arm() {
        return queue.isEmpty();
    }

    @Override
    public void close() {
        reactor.remove(this);
    }
}
