package io.nvmf4j.target.internal.nvm;

import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.target.internal.queue.TargetRequest;
import io.nvmf4j.target.internal.queue.WaitQueue;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/**
 * One poll group's wait queue for a namespace's {@link RateLimit}. That poll group's reactor owns it. Commands wait
 * here before they take a buffer, so they keep none from other namespaces. Only the first command reserves its time. So
 * poll groups take turns, and a host that disconnects with a full queue does not delay later hosts.
 */
final class Throttle implements WaitQueue {
    /** How many commands have had to wait. */
    long delayed;

    private final Reactor reactor;
    private final Timer timer;
    private final ArrayDeque<NvmRequest> waiting = new ArrayDeque<>(1);
    private @Nullable RateLimit limit;

    /** The command whose time the timer waits for. */
    private @Nullable NvmRequest reserved;

    Throttle(Reactor reactor) {
        this.reactor = reactor;
        this.timer = reactor.timer(this::serve);
    }

    /** Applies a new limit at once, also to the commands that are waiting. */
    void setLimit(@Nullable RateLimit changed) {
        limit = changed;
        reserved = null;
        timer.cancel();
        serve();
    }

    /** Returns false if the command may proceed now. Otherwise it parks the command, which proceeds in its turn. */
    boolean delays(NvmRequest request) {
        return limit != null && enqueueUnlessDue(request);
    }

    /** Charges a Copy, whose size is known only from its data. The commands after it are delayed instead. */
    void charge(long bytes) {
        if (limit != null) {
            limit.reserve(reactor.nowNanos(), 0, bytes);
        }
    }

    @Override
    public boolean cancel(TargetRequest request) {
        if (request == reserved) {
            reserved = null;
            timer.start(0);
        }
        return waiting.remove(request);
    }

    /** Flushes and reservation commands are never delayed, so that a busy host can always be fenced. */
    private boolean enqueueUnlessDue(NvmRequest request) {
        if (!request.type.reads && !request.type.writes || waiting.isEmpty() && isDue(request)) {
            return false;
        }
        request.park(this);
        waiting.add(request);
        delayed++;
        return true;
    }

    private void serve() {
        for (NvmRequest request; (request = waiting.peek()) != null && (request == reserved || isDue(request)); ) {
            reserved = null;
            waiting.remove();
            request.queue.proceed(request);
        }
    }

    private boolean isDue(NvmRequest request) {
        long bytes = switch (request.type) {
            case READ, WRITE, COMPARE -> request.lengthBytes;
            case COPY -> 1; // Its size is not known yet. One byte makes it wait for the commands before it.
            default -> 0;
        };
        long waitNanos = limit == null ? 0 : limit.reserve(reactor.nowNanos(), 1, bytes);
        if (waitNanos > 0) {
            reserved = request;
            timer.start(waitNanos);
        }
        return waitNanos <= 0;
    }
}
