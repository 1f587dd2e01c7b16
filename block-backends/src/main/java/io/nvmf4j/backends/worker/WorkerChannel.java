package io.nvmf4j.backends.worker;

import io.nvmf4j.backends.channel.BackendChannel;
import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.core.reactor.Handoff;
import io.nvmf4j.core.reactor.Poller;
import io.nvmf4j.core.reactor.Reactor;

/** An I/O channel that hands requests to worker threads, and then completes them on the reactor that owns it. */
public final class WorkerChannel implements BackendChannel, Poller {
    private final Reactor reactor;
    private final WorkerPool defaultPool;
    private final Handoff<BackendRequest> finished = new Handoff<>();
    private final Runnable onClose;
    private int outstanding;
    private boolean closed;

    public WorkerChannel(Reactor reactor, WorkerPool defaultPool, Runnable onClose) {
        this.onClose = onClose;
        this.defaultPool = defaultPool;
        this.reactor = reactor;
        reactor.add(Stage.BACKEND, this);
    }

    @Override
    public void submit(BackendRequest request) {
        submit(defaultPool, request);
    }

    public void submit(WorkerPool workers, BackendRequest request) {
        request.origin = this;
        outstanding++;
        workers.submit(request);
    }

    /** Completes a request in the next poll, with 0 or a positive errno. Any thread may call it. */
    void returnToReactor(BackendRequest request, int errno) {
        request.channelState = errno;
        finished.offer(request);
        reactor.wake();
    }

    @Override
    public int poll() {
        int count = 0;
        for (int limit = outstanding; count < limit; count++) {
            BackendRequest request = finished.poll();
            if (request == null) {
                break;
            }
            outstanding--;
            request.onComplete((int) request.channelState);
        }
        return count;
    }

    /** Only a completion can have thrown. The requests behind it have used up their wake-up, so they need another. */
    @Override
    public void fail(RuntimeException cause) {
        reactor.wake();
    }

    public boolean isIdle() {
        return outstanding == 0;
    }

    @Override
    public void close() {
        if (!closed) {
            closed = true;
            reactor.remove(this);
            onClose.run();
        }
    }
}
