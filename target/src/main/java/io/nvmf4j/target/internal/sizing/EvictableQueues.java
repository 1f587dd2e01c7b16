package io.nvmf4j.target.internal.sizing;

import io.nvmf4j.target.internal.queue.QueuePair;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;

/**
 * The queues that anybody can open: discovery queues, and those that have yet to connect or authenticate. When queues
 * run out these are evicted, oldest first, so that a peer with many addresses cannot use them to keep hosts out. The
 * control reactor owns it.
 */
public final class EvictableQueues {
    /** Long enough for a host to connect and authenticate, or to read the discovery log. */
    private static final Duration GRACE = Duration.ofSeconds(5);

    private record Entry(long openedNanos, Runnable releaseBudget) {}

    private final Map<QueuePair<?>, Entry> queues = new LinkedHashMap<>();

    public void add(QueuePair<?> queue, long nowNanos, Runnable releaseBudget) {
        queues.put(queue, new Entry(nowNanos, releaseBudget));
    }

    public void remove(QueuePair<?> queue) {
        queues.remove(queue);
    }

    /** Returns false if no queue is older than the grace period. */
    public boolean evictOldest(boolean adminOnly, long nowNanos) {
        QueuePair<?> oldest = queues.entrySet().stream()
                .takeWhile(entry -> nowNanos - entry.getValue().openedNanos > GRACE.toNanos())
                .map(Map.Entry::getKey)
                .filter(queue -> !adminOnly || queue.isAdmin())
                .findFirst()
                .orElse(null);
        if (oldest == null) {
            return false;
        }
        Objects.requireNonNull(queues.remove(oldest)).releaseBudget.run();
        oldest.end("a new connection needed its queue");
        return true;
    }
}
