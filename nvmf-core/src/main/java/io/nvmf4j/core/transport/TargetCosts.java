package io.nvmf4j.core.transport;

/**
 * What a target's queues take on one device, or on a transport without devices, and how many it can have. No method blocks.
 * Two objects are equal if they give the same answers.
 */
public interface TargetCosts {
    /**
     * An amount of memory.
     *
     * @param pinnedBytes what counts against the memlock limit
     * @param nativeBytes the most memory outside the heap, pinned or not, apart from the buffer pools
     */
    record Memory(long pinnedBytes, long nativeBytes) {}

    /** The memory of one queue, on a reactor whose buffer pool has that size. */
    Memory ofQueue(int entries, long poolBytes, int inCapsuleBytes);

    /** The memory that a reactor takes from its first queue on the device to its last. It includes pinning its pool. */
    default Memory ofReactor(long poolBytes, int inCapsuleBytes) {
        return new Memory(0, 0);
    }

    /** The queues that the device could have if no other program used it. */
    default int maxQueues() {
        return Integer.MAX_VALUE;
    }

    default int maxEntries(long poolBytes, int inCapsuleBytes) {
        return Integer.MAX_VALUE;
    }

    default boolean takesInCapsuleData() {
        return true;
    }
}
