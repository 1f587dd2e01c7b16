package io.nvmf4j.cli.perf;

import java.time.Duration;

/**
 * What a measurement does.
 *
 * @param depth the operations in flight on each queue
 * @param queues the queues of each connection
 * @param threads the threads that poll, for {@link Api#POLLED}
 */
public record Workload(
        Access access,
        Api api,
        int ioBytes,
        int depth,
        int queues,
        int connections,
        int threads,
        Duration warmup,
        Duration time,
        boolean verify) {
    /** The patterns, under fio's names. */
    public enum Access {
        READ(true, false, false),
        WRITE(false, true, false),
        RANDREAD(true, false, true),
        RANDWRITE(false, true, true),
        RANDRW(true, true, true);

        final boolean reads;
        final boolean writes;
        final boolean random;

        Access(boolean reads, boolean writes, boolean random) {
            this.reads = reads;
            this.writes = writes;
            this.random = random;
        }
    }

    public enum Api {
        POLLED,
        BLOCKING,
        ASYNC
    }

    /** Verifying writes first, even for a pattern that only reads. */
    boolean changesData() {
        return access.writes || verify;
    }

    /** One task for each I/O in flight, over all connections and queues. */
    int taskCount() {
        return connections * queues * depth;
    }
}
