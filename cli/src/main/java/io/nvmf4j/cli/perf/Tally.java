package io.nvmf4j.cli.perf;

import org.HdrHistogram.Histogram;

/** The operations that succeeded in a measured period, and their latencies. One thread at a time uses it. */
public final class Tally {
    private static final long HIGHEST_NANOS = 3600_000_000_000L;

    /** Of a fixed size, so that recording never allocates. Percentiles are right to three digits. */
    private final Histogram latencies = new Histogram(HIGHEST_NANOS, 3);

    private double totalNanos;
    private long maxNanos;
    private long writes;
    private long elapsedNanos;

    /** Records operations that took equally long. */
    void record(long latencyNanos, int count) {
        latencies.recordValueWithCount(Math.min(latencyNanos, HIGHEST_NANOS), count);
        totalNanos += (double) latencyNanos * count;
        maxNanos = Math.max(maxNanos, latencyNanos);
    }

    /** Says that this many of the recorded operations were writes. */
    void addWrites(long count) {
        writes += count;
    }

    /** Says that the period lasted at least this long. */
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
    void add(Tally other) {
        latencies.add(other.latencies);
        totalNanos += other.totalNanos;
        maxNanos = Math.max(maxNanos, other.maxNanos);
        writes += other.writes;
        extendTo(other.elapsedNanos);
    }

    public long operations() {
        return latencies.getTotalCount();
    }

    public long writes() {
        return writes;
    }

    public double seconds() {
        return elapsedNanos / 1e9;
    }

    public double iops() {
        return elapsedNanos == 0 ? 0 : operations() / seconds();
    }

    public double meanMicros() {
        return operations() == 0 ? 0 : Math.round(totalNanos / operations()) / 1e3;
    }

    /** The histogram gives the top of a bucket, which can lie above the exact maximum. */
    public double percentileMicros(double percent) {
        return Math.min(latencies.getValueAtPercentile(percent), maxNanos) / 1e3;
    }

    public double maxMicros() {
        return maxNanos / 1e3;
    }
}
