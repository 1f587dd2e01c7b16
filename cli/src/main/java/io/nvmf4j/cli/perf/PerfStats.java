package io.nvmf4j.cli.perf;

import org.HdrHistogram.Histogram;

/** The count and latencies of the I/Os that succeeded in a measured period. Not thread-safe. */
public final class PerfStats {
    private static final long HIGHEST_NANOS = 3600_000_000_000L;

    /** The size is fixed, so recording never allocates. Percentiles have three significant digits. */
    private final Histogram latencies = new Histogram(HIGHEST_NANOS, 3);

    private double totalNanos;
    private long maxNanos;
    private long writes;
    private long elapsedNanos;

    /** Records {@code count} I/Os with the same latency. */
    void record(long latencyNanos, int count) {
        latencies.recordValueWithCount(Math.min(latencyNanos, HIGHEST_NANOS), count);
        totalNanos += (double) latencyNanos * count;
        maxNanos = Math.max(maxNanos, latencyNanos);
    }

    /** Counts this many of the recorded I/Os as writes. */
    void addWrites(long count) {
        writes += count;
    }

    /** Makes the measured period at least this long. */
    void extendTo(long nanos) {
        elapsedNanos = Math.max(elapsedNanos, nanos);
    }

    void reset() {
        latencies.reset();
        totalNanos = 0;
        maxNanos = 0;
        writes = 0;
    }

    /** Adds another thread's share of the same period. */
    void add(PerfStats other) {
        latencies.add(other.latencies);
        totalNanos += other.totalNanos;
        maxNanos = Math.max(maxNanos, other.maxNanos);
        writes += other.writes;
        extendTo(other.elapsedNanos);
    }

    long operations() {
        return latencies.getTotalCount();
    }

    long writes() {
        return writes;
    }

    double seconds() {
        return elapsedNanos / 1e9;
    }

    public double iops() {
        return elapsedNanos == 0 ? 0 : operations() / seconds();
    }

    /** In microseconds. */
    public record Latency(double mean, double p50, double p99, double p999, double max) {}

    public Latency latency() {
        double mean = operations() == 0 ? 0 : Math.round(totalNanos / operations()) / 1e3;
        return new Latency(mean, percentile(50), percentile(99), percentile(99.9), maxNanos / 1e3);
    }

    /** The histogram gives the top of a bucket, which can lie above the exact maximum. */
    private double percentile(double percent) {
        return Math.min(latencies.getValueAtPercentile(percent), maxNanos) / 1e3;
    }
}
