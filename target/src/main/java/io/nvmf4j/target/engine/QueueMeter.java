package io.nvmf4j.target.engine;

import io.nvmf4j.core.os.Clock;

/** Counts one controller's commands on one lane, and times a sample of them. That lane's reactor owns it. */
final class QueueMeter {
    /** A prime, so that the sample does not keep to one place in a host's batches. */
    private static final int SAMPLE_PERIOD = 17;

    /** Commands that are further apart than this are all timed. */
    private static final long SAMPLE_GAP_NANOS = 10_000_000;

    final Tally tally = new Tally();

    private final Clock clock;
    private int untilSample;
    private long sampledNanos;

    QueueMeter(Clock clock) {
        this.clock = clock;
    }

    /** Counts a command that succeeded, here and for its namespace. Only a sampled one costs a look at the clock. */
    void count(Request request, long arrivedNanos, Tally namespace) {
        tally.count(request);
        namespace.count(request);
        if (--untilSample <= 0 || arrivedNanos - sampledNanos > SAMPLE_GAP_NANOS) {
            untilSample = SAMPLE_PERIOD;
            sampledNanos = arrivedNanos;
            long nanos = clock.nanoTime() - arrivedNanos;
            tally.time(nanos);
            namespace.time(nanos);
        }
    }
}
