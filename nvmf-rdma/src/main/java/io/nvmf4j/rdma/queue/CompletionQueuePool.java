package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.rdma.diagnosis.RdmaErrors;
import io.nvmf4j.rdma.verbs.RdmaDevice;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/**
 * Shares one device's completion queues among the queue pairs of each reactor, so that an idle turn costs a few polls
 * however many connections there are. An overrun is fatal and not every device can resize a completion queue, so each
 * queue pair reserves its worst case. When there is no room, a new completion queue doubles the total. Thread-safe;
 * methods may block.
 */
final class CompletionQueuePool {
    private static final int SMALLEST_ENTRIES = 1023;
    private static final int LARGEST_ENTRIES = 32767;

    private static final class SharedQueue {
        final Reactor owner;
        final CompletionPoller poller;
        final int entries;
        final long pinnedBytes;
        final LockedMemory budget;
        int reserved;

        SharedQueue(Reactor owner, RdmaDevice device, int entries, LockedMemory budget) throws IOException {
            this.owner = owner;
            this.entries = entries;
            this.pinnedBytes = RingMemory.of(device.limits(), budget).completionQueueBytes(entries);
            this.budget = budget;
            budget.reserve(pinnedBytes, "a completion queue of " + entries + " entries");
            try {
                this.poller = new CompletionPoller(owner, device.createCompletionQueue(entries));
            } catch (IOException e) {
                budget.release(pinnedBytes);
                throw RdmaErrors.resourceFailure("create a completion queue on " + device.name(), e, budget);
            }
        }
    }

    private final RdmaDevice device;
    private final List<SharedQueue> queues = new ArrayList<>();

    CompletionQueuePool(RdmaDevice device) {
        this.device = device;
    }

    /** Reserves room until the connection is released. */
    synchronized CompletionPoller reserve(Reactor owner, int entries, CmConnection connection, LockedMemory budget)
            throws IOException {
        SharedQueue queue = withRoom(owner, entries, budget);
        queue.reserved += entries;
        connection.onRelease(() -> release(queue, entries));
        return queue.poller;
    }

    private SharedQueue withRoom(Reactor owner, int entries, LockedMemory budget) throws IOException {
        long total = 0;
        for (SharedQueue queue : queues) {
            if (queue.owner.equals(owner) && !queue.poller.isBroken()) {
                if (queue.entries - queue.reserved >= entries) {
                    return queue;
                }
                total += queue.entries;
            }
        }
        int wanted = Math.max(Math.clamp(total, SMALLEST_ENTRIES, LARGEST_ENTRIES), entries);
        // Drivers add an entry and round up to a power of two, so the room up to there is free.
        int rounded =
                Math.min(2 * Integer.highestOneBit(wanted) - 1, device.limits().completions());
        SharedQueue queue = new SharedQueue(owner, device, Math.max(rounded, entries), budget);
        queues.add(queue);
        return queue;
    }

    private synchronized void release(SharedQueue queue, int entries) throws IOException {
        queue.reserved -= entries;
        if (queue.reserved == 0) {
            queues.remove(queue);
            queue.poller.completions.close();
            queue.budget.release(queue.pinnedBytes);
        }
    }
}
