package io.nvmf4j.daemon.status;

import io.nvmf4j.target.TargetStatus.Counters;
import io.nvmf4j.target.TargetStatus.HostStatus;
import io.nvmf4j.target.TargetStatus.ListenerStatus;
import io.nvmf4j.target.TargetStatus.NamespaceStatus;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** What happened between two overviews. Immutable. */
public final class Rates {
    /** A percentile is the upper bound of its bucket, so at most twice the true value. */
    record Latency(double meanMicros, long p50Micros, long p99Micros) {}

    /** The latency is empty if no command was timed. */
    record Rate(long iops, long bytesPerSecond, Optional<Latency> latency) {}

    final double seconds;

    private final Map<List<?>, Counters> before = new HashMap<>();

    public Rates(Overview first, Overview second) {
        seconds = (second.nanos() - first.nanos()) / 1e9;
        first.status().listeners().forEach(listener -> before.put(key(listener), listener.counters()));
        first.status().namespaces().forEach(namespace -> before.put(key(namespace), namespace.counters()));
        first.status().hosts().forEach(host -> before.put(key(host), host.counters()));
    }

    Rate of(ListenerStatus listener) {
        return rate(before.get(key(listener)), listener.counters());
    }

    Rate of(NamespaceStatus namespace) {
        return rate(before.get(key(namespace)), namespace.counters());
    }

    Rate of(HostStatus host) {
        return rate(before.get(key(host)), host.counters());
    }

    /** Since the counters began. */
    static Optional<Latency> latency(Counters counters) {
        return latency(null, counters);
    }

    private Rate rate(@Nullable Counters earlier, Counters now) {
        // Counters that fell belong to something new under an old name.
        Counters base = earlier == null || commands(earlier) > commands(now) ? null : earlier;
        long commands = commands(now) - (base == null ? 0 : commands(base));
        long bytes = now.readBytes() + now.writtenBytes() - (base == null ? 0 : base.readBytes() + base.writtenBytes());
        return new Rate(Math.round(commands / seconds), Math.max(0, Math.round(bytes / seconds)), latency(base, now));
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

    private static long bound(long[] buckets, double rank) {
        int index = 0;
        for (long seen = buckets[0]; seen < rank && index < buckets.length - 1; seen += buckets[index]) {
            index++;
        }
        return 1L << index;
    }

    private static long commands(Counters counters) {
        return counters.reads() + counters.writes() + counters.otherCommands();
    }

    private static List<?> key(ListenerStatus listener) {
        return List.of(listener.uri());
    }

    private static List<?> key(NamespaceStatus namespace) {
        return List.of(namespace.subsystemNqn(), namespace.nsid(), namespace.closing());
    }

    private static List<?> key(HostStatus host) {
        return List.of(host.subsystemNqn(), host.hostNqn());
    }
}
