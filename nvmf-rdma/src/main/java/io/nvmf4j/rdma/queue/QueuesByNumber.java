package io.nvmf4j.rdma.queue;

import org.jspecify.annotations.Nullable;

/**
 * Finds a queue by the number of its queue pair, without allocating. That number is all that a completion from a shared
 * receive queue says of its connection. A {@link CompletionPoller} owns it.
 */
final class QueuesByNumber {
    private static final int BUCKET_BITS = 8;

    private record Link(
            int number, RdmaQueue queue, @Nullable Link next) {}

    private final @Nullable Link[] buckets = new Link[1 << BUCKET_BITS];

    /** It hides an earlier queue with this number, whose queue pair has been destroyed. */
    void add(int number, RdmaQueue queue) {
        buckets[bucket(number)] = new Link(number, queue, buckets[bucket(number)]);
    }

    void remove(int number, RdmaQueue queue) {
        buckets[bucket(number)] = without(buckets[bucket(number)], queue);
    }

    @Nullable
    RdmaQueue find(int number) {
        Link link = buckets[bucket(number)];
        while (link != null && link.number != number) {
            link = link.next;
        }
        return link == null ? null : link.queue;
    }

    private static @Nullable Link without(@Nullable Link link, RdmaQueue queue) {
        if (link == null) {
            return null;
        }
        return link.queue.equals(queue) ? link.next : new Link(link.number, link.queue, without(link.next, queue));
    }

    /** Fibonacci hashing, since some devices count in steps. */
    private static int bucket(int number) {
        return number * 0x9E3779B9 >>> Integer.SIZE - BUCKET_BITS;
    }
}
