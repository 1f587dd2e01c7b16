package io.nvmf4j.target.internal.sizing;

import io.nvmf4j.target.internal.queue.QueuePair;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.SequencedMap;

/**
 * The queues that anybody can open: discovery queues, and those that have yet to connect or authenticate. When queues
 * run out these are evicted, oldest first, so that a peer with many addresses cannot use them to keep hosts out. The
 * control reactor owns it.
 */
public final class EvictableQueues {
    /** Long enough for a host to connect and authenticate, or to read the discovery log. */
    private static final Duration GRACE = Duration.ofSeconds(5);

    private record Entry(long openedNanos, Runnable releaseBudget) {}

    private final SequencedMap<QueuePair<?>, Entry> adminQueues = new LinkedHashMap<>();
    private final SequencedMap<QueuePair<?>, Entry> ioQueues = new LinkedHashMap<>();

    public void add(QueuePair<?> queue, long nowNanos, Runnable releaseBudget) {
        queuesLike(queue).put(queue, new Entry(nowNanos, releaseBudget));
    }

    public void remove(QueuePair<?> queue) {
        queuesLike(queue).remove(queue);
    }

    /** Returns false if no queue is older than the grace period. */
    public boolean evictOldest(boolean adminOnly, long nowNanos) {
        Map.Entry<QueuePair<?>, Entry> oldest = adminQueues.firstEntry();
        Map.Entry<QueuePair<?>, Entry> io = adminOnly ? null : ioQueues.firstEntry();
        if (oldest == null || io != null && io.getValue().openedNanos - oldest.getValue().openedNanos < 0) {
            oldest = io;
        }
        if (oldest == null || nowNanos - oldest.getValue().openedNanos <= GRACE.toNanos()) {
            return false;
        }
        remove(oldest.getKey());
        oldest.getValue().releaseBudget.run();
        oldest.getKey().end("a new connection needed its queue");
        return true;
    }

    private Map<QueuePair<?>, Entry> queuesLike(QueuePair<?> queue) {
        return queue.isAdmin() ? adminQueues : ioQueues;
    }
}
