package io.nvmf4j.target.engine;

import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;

/**
 * The queues that anybody can open: those that have yet to connect or authenticate, and those of discovery. When queues
 * run out they give way, oldest first, so that a peer with many addresses cannot keep hosts out with them. The control
 * reactor owns it.
 */
final class UnclaimedQueues {
    /** Long enough for a host to connect and authenticate, or to read the discovery log. */
    private static final Duration GRACE = Duration.ofSeconds(5);

    private record Entry(long openedNanos, Runnable giveRoomBack) {}

    private final Map<ServedQueue, Entry> queues = new LinkedHashMap<>();

    void add(ServedQueue queue, long nowNanos, Runnable giveRoomBack) {
        queues.put(queue, new Entry(nowNanos, giveRoomBack));
    }

    void remove(ServedQueue queue) {
        queues.remove(queue);
    }

    /** Returns false if none has had its time. */
    boolean endOldest(boolean adminOnly, long nowNanos) {
        ServedQueue oldest = queues.entrySet().stream()
                .takeWhile(entry -> nowNanos - entry.getValue().openedNanos > GRACE.toNanos())
                .map(Map.Entry::getKey)
                .filter(queue -> !adminOnly || queue instanceof AdminQueue)
                .findFirst()
                .orElse(null);
        if (oldest == null) {
            return false;
        }
        Objects.requireNonNull(queues.remove(oldest)).giveRoomBack.run();
        oldest.end("a new connection needed its queue");
        return true;
    }
}
