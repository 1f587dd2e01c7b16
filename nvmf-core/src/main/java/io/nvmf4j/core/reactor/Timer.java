package io.nvmf4j.core.reactor;

import java.time.Duration;

/** A one-shot timer that can be started again without allocating. Its reactor's thread owns it. */
public final class Timer implements Comparable<Timer> {
    private final Reactor reactor;
    final Runnable action;
    long deadlineNanos;
    long order;
    boolean running;

    Timer(Reactor reactor, Runnable action) {
        this.reactor = reactor;
        this.action = action;
    }

    /** Replaces any earlier deadline. */
    public void start(long delayNanos) {
        reactor.start(this, delayNanos);
    }

    public void start(Duration delay) {
        start(delay.toNanos());
    }

    public void cancel() {
        reactor.cancel(this);
    }

    public boolean isRunning() {
        return running;
    }

    @Override
    public int compareTo(Timer other) {
        return deadlineNanos != other.deadlineNanos
                ? Long.signum(deadlineNanos - other.deadlineNanos)
                : Long.compare(order, other.order);
    }
}
