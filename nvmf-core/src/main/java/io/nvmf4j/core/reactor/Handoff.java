package io.nvmf4j.core.reactor;

import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * Passes objects from any thread to one consumer, in each producer's order, without a lock or an allocation. The link
 * is in the object, so the objects that exist bound it, and each is in at most one hand-off at a time. A producer calls
 * {@link Reactor#wake} after {@link #offer}.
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
