package io.nvmf4j.target.engine;

import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Timer;
import java.time.Duration;

/** Ends a queue whose host leaves its Connect or a data transfer undone for too long. The queue's reactor owns it. */
final class QueueDeadlines {
    private static final Duration PERIOD = Limits.TRANSFER_TIMEOUT.dividedBy(3);

    private final ServedQueue queue;
    private final Handshake handshake;
    private final Reactor reactor;
    private final Timer timer;
    private long openedNanos;

    QueueDeadlines(ServedQueue queue, Handshake handshake, Reactor reactor) {
        this.queue = queue;
        this.handshake = handshake;
        this.reactor = reactor;
        this.timer = reactor.timer(this::check);
    }

    void start() {
        openedNanos = reactor.nowNanos();
        timer.start(PERIOD);
    }

    void cancel() {
        timer.cancel();
    }

    private void check() {
        long nowNanos = reactor.nowNanos();
        if (queue.isEnding()) {
            return;
        }
        timer.start(PERIOD);
        if (queue.controller == null
                && !handshake.hasAuthentication()
                && nowNanos - openedNanos > Limits.CONNECT_TIMEOUT.toNanos()) {
            queue.failController(
                    Cause.ERROR, "no Connect succeeded within " + Limits.CONNECT_TIMEOUT.toSeconds() + " s");
            return;
        }
        for (Request request : queue.requests()) {
            if (request.isTransferring() && nowNanos - request.transferStartNanos > Limits.TRANSFER_TIMEOUT.toNanos()) {
                queue.failController(
                        Cause.ERROR,
                        "the host left a transfer unfinished for " + Limits.TRANSFER_TIMEOUT.toSeconds() + " s");
                return;
            }
        }
    }
}
