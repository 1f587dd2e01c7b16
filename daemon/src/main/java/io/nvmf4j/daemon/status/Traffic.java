package io.nvmf4j.daemon.status;

import io.nvmf4j.daemon.text.Json;
import io.nvmf4j.target.TargetStatus.Counters;
import java.util.Arrays;
import java.util.Optional;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The I/O of one listener, namespace or host: its totals, and its rates over the report's interval.
 *
 * @param latencyUs over the interval, and empty if no command was timed in it
 */
record Traffic(
        @Json.Omit Counters counters,
        long reads,
        long writes,
        long otherCommands,
        long readBytes,
        long writtenBytes,
        long errors,
        long iops,
        long bytesPerSecond,
        Optional<Latency> latencyUs,
        Optional<Latency> overallLatencyUs) {
    /** In microseconds. A percentile is the upper bound of its histogram bucket, so at most twice the true value. */
    record Latency(double mean, long p50, long p99) {}

    /** {@code earlier} is null for something that did not exist when the interval began. */
    static Traffic between(@Nullable Counters earlier, Counters now, double seconds) {
        // Counters never fall. If they seem to, the name now belongs to a new listener, namespace or host.
        Counters base = commands(earlier) > commands(now) ? null : earlier;
        return new Traffic(
                now,
                now.reads(),
                now.writes(),
                now.otherCommands(),
                now.readBytes(),
                now.writtenBytes(),
                now.errors(),
                Math.round((commands(now) - commands(base)) / seconds),
                Math.max(0, Math.round((bytes(now) - bytes(base)) / seconds)),
                latency(base, now),
                latency(null, now));
    }

    private static long commands(@Nullable Counters counters) {
        return counters == null ? 0 : counters.reads() + counters.writes() + counters.otherCommands();
    }

    private static long bytes(@Nullable Counters counters) {
        return counters == null ? 0 : counters.readBytes() + counters.writtenBytes();
    }

    private static Optional<Latency> latency(@Nullable Counters base, Counters now) {
        long[] buckets = IntStream.range(0, now.latencyHistogram().size())
                .mapToLong(i -> now.latencyHistogram().get(i)
                        - (base == null ? 0 : base.latencyHistogram().get(i)))
                .toArray();
        long count = Arrays.stream(buckets).sum();
        if (count <= 0) {
            return Optional.empty();
        }
        long nanos = now.latencyTotal().toNanos()
                - (base == null ? 0 : base.latencyTotal().toNanos());
        return Optional.of(new Latency(
                Math.round(nanos / 100.0 / count) / 10.0, bound(buckets, count * 0.5), bound(buckets, count * 0.99)));
    }

    /** The upper bound of the bucket that holds the sample of this rank. */
    private static long bound(long[] buckets, double rank) {
        int index = 0;
        for (long seen = buckets[0]; seen < rank && index < buckets.length - 1; seen += buckets[index]) {
            index++;
        }
        return 1L << index;
    }
}
