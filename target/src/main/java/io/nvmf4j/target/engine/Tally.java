package io.nvmf4j.target.engine;

import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import java.time.Duration;
import java.util.Arrays;

/** Counts I/O commands. One reactor writes it, with plain stores; another that reads it may lag. */
final class Tally {
    /** Up to 1 µs, 2 µs and so on to 34 s, and one for the rest. */
    private static final int BUCKETS = 27;

    long reads;
    long writes;
    long otherCommands;
    long readBytes;
    long writtenBytes;
    long errors;

    private final long[] latencies = new long[BUCKETS];
    private long latencyNanos;

    void count(BackendRequest request) {
        if (request.operation == Operation.READ) {
            reads++;
            readBytes += request.lengthBytes;
        } else if (request.operation == Operation.WRITE) {
            writes++;
            writtenBytes += request.lengthBytes;
        } else {
            otherCommands++;
        }
    }

    void time(long nanos) {
        long micros = Math.max(1, Math.ceilDiv(nanos, 1000));
        latencies[Math.min(BUCKETS - 1, Long.SIZE - Long.numberOfLeadingZeros(micros - 1))]++;
        latencyNanos += nanos;
    }

    Tally add(Tally other) {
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

    Snapshot.Counts snapshot() {
        return new Snapshot.Counts(
                reads,
                writes,
                otherCommands,
                readBytes,
                writtenBytes,
                errors,
                Arrays.stream(latencies).boxed().toList(),
                Duration.ofNanos(latencyNanos));
    }
}
