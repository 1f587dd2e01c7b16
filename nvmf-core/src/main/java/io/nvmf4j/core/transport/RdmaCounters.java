package io.nvmf4j.core.transport;

/** What the RDMA transport has done on one reactor. That reactor writes them, and any thread may read a stale value. */
public final class RdmaCounters {
    /** Each counter, with the sentence that describes it in the metrics. */
    public enum Counter {
        POLLS("Polls of a completion queue."),
        EMPTY_POLLS("Polls that found no completion."),
        COMPLETIONS("Work completions."),
        SEND_DOORBELLS("Calls that posted to a send queue."),
        RECEIVE_DOORBELLS("Calls that posted receives."),
        READS("RDMA Reads posted."),
        WRITES("RDMA Writes posted."),
        INVALIDATIONS("Responses sent with Send with Invalidate."),
        SHARED_RECEIVES("Commands that arrived through a shared receive queue."),
        SHARED_RECEIVE_COPIES(
                "Commands whose data was copied out of a shared receive queue, as their host held its share."),
        READ_WAITS("RDMA Reads that waited because their queue pair had as many outstanding as it may."),
        SEND_QUEUE_WAITS("Commands that waited for a slot or for room in the send queue."),
        ERRORS("Work requests that failed, not counting those flushed when a connection ended.");

        public final String description;

        Counter(String description) {
            this.description = description;
        }
    }

    private final long[] values = new long[Counter.values().length];

    public void add(Counter counter, int amount) {
        values[counter.ordinal()] += amount;
    }

    public long get(Counter counter) {
        return values[counter.ordinal()];
    }
}
