package io.nvmf4j.core.reactor;

import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * A queue with many producers and one consumer, which takes no lock and allocates nothing. It keeps each producer's
 * order. The link is a field of the queued object, so an object can be in only one hand-off at a time, and the queue
 * cannot overflow. A producer calls {@link Reactor#wake} after {@link #offer}.
 */
public final class Handoff<T extends Handoff.Node> {
    /** What can be handed off. */
    public static class Node {
        private @Nullable Node next;
    }

    private final AtomicReference<@Nullable Node> newest = new AtomicReference<>();
    private @Nullable Node oldestTaken;

    public void offer(T item) {
        Node node = item;
        Node head;
        do {
            head = newest.get();
            node.next = head;
        } while (!newest.compareAndSet(head, node));
    }

    /** The oldest object, or null. Only the consumer calls it. */
    @SuppressWarnings("unchecked")
    public @Nullable T poll() {
        Node node = oldestTaken;
        if (node == null) {
            if (newest.get() == null) {
                return null;
            }
            for (Node taken = newest.getAndSet(null); taken != null; ) {
                Node older = taken.next;
                taken.next = node;
                node = taken;
                taken = older;
            }
        }
        if (node != null) {
            oldestTaken = node.next;
            node.next = null;
        }
        return (T) node;
    }
}
