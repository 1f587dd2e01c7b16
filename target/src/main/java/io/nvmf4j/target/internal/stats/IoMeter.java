package io.nvmf4j.target.internal.stats;

import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.core.os.Clock;

/** Counts one controller's commands on one poll group, whose reactor owns it, and times a sample of them. */
public final class IoMeter {
    /** A prime, so that the sample does not always fall on the same position in a host's batches. */
    private static final int SAMPLE_PERIOD = 17;

    /** Commands that are further apart than this are all timed. */
    private static final long SAMPLE_GAP_NANOS = 10_000_000;

    public final IoCounters counters = new IoCounters();

    private final Clock clock;
    private int untilSample;
    private long sampledNanos;

    public IoMeter(Clock clock) {
        this.clock = clock;
    }

    /** Counts a successful command for the controller and its namespace. Only a sampled one reads the clock. */
    public void count(Operation operation, long bytes, long arrivedNanos, IoCounters namespace) {
        counters.count(operation, bytes);
        namespace.count(operation, bytes);
        if (--untilSample <= 0 || arrivedNanos - sampledNanos > SAMPLE_GAP_NANOS) {
            untilSample = SAMPLE_PERIOD;
            sampledNanos = arrivedNanos;
            long nanos = clock.nanoTime() - arrivedNanos;
            counters.time(nanos);
            namespace.time(nanos);
        }
    }
}
