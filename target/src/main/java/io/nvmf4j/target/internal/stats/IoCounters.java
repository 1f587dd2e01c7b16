package io.nvmf4j.target.internal.stats;

import io.nvmf4j.backends.channel.BackendRequest.Operation;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;

/** Counts I/O commands. One reactor writes it with plain stores, so another thread may read values that lag. */
public final class IoCounters {
    /** The latency buckets: up to 1 µs, up to 2 µs and so on to 34 s, and one for the rest. */
    private static final int BUCKETS = 27;

    public long reads;
    public long writes;
    public long otherCommands;
    public long readBytes;
    public long writtenBytes;
    public long errors;

    private final long[] latencies = new long[BUCKETS];
    private long latencyNanos;

    void count(Operation operation, long bytes) {
        if (operation == Operation.READ) {
            reads++;
            readBytes += bytes;
        } else if (operation == Operation.WRITE) {
            writes++;
            writtenBytes += bytes;
        } else {
            otherCommands++;
        }
    }

    void time(long nanos) {
        long micros = Math.max(1, Math.ceilDiv(nanos, 1000));
        latencies[Math.min(BUCKETS - 1, Long.SIZE - Long.numberOfLeadingZeros(micros - 1))]++;
        latencyNanos += nanos;
    }

    public IoCounters add(IoCounters other) {
        reads += other.reads;
        writes += other.writes;
        otherCommands += other.otherCommands;
        readBytes += other.readBytes;
        writtenBytes += other.writtenBytes;
        errors += other.errors;
        latencyNanos += other.latencyNanos;
        Arrays.setAll(latencies, i -> latencies[i] + other.latencies[i]);
        return this;
    }

    public List<Long> latencyHistogram() {
        return Arrays.stream(latencies).boxed().toList();
    }

    public Duration latencyTotal() {
        return Duration.ofNanos(latencyNanos);
    }
}
