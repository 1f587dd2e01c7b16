package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.rdma.diagnosis.RdmaErrors;
import io.nvmf4j.rdma.verbs.RdmaDevice;
import io.nvmf4j.rdma.verbs.SharedReceiveQueue;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Shares one device's completion queues among the queue pairs of each reactor, so that an idle turn costs a few polls
 * however many connections there are. An overrun is fatal and not every device can resize a completion queue, so each
 * queue pair reserves its worst case, and so does a shared receive queue, once in each completion queue that its
 * queue pairs use. When there is no room, a new completion queue doubles the total. Thread-safe;
 * methods may block.
 */
final class CompletionQueuePool {
    private static final int SMALLEST_AT_TARGET = 1023;

    /** So many fit in one page. */
    private static final int SMALLEST_AT_HOST = 63;

    private static final int LARGEST_ENTRIES = 32767;
    private static final int PLENTY = 256;

    private static final class SharedQueue {
        final Reactor owner;
        final CompletionPoller poller;
        final int entries;
        final long pinnedBytes;
        final LockedMemory budget;
        final Map<SharedReceiveQueue, Integer> queuePairCounts = new HashMap<>();
        int reserved;

        SharedQueue(Reactor owner, RdmaDevice device, int entries, LockedMemory budget) throws IOException {
            this.owner = owner;
            this.entries = entries;
            this.pinnedBytes = RingMemory.of(device.limits(), budget).completionQueueBytes(entries);
            this.budget = budget;
            budget.reserve(pinnedBytes, "a completion queue of " + entries + " entries");
            try {
                this.poller = new CompletionPoller(
                        owner,
                        device.createCompletionQueue(entries),
                        !device.limits().allowsPollDuringDestroy());
            } catch (IOException e) {
                budget.release(pinnedBytes);
                throw RdmaErrors.resourceFailure("create a completion queue on " + device.name(), e, budget);
            }
        }

        /** The entries that a queue pair takes beside those that are here. */
        int entriesFor(QueuePairLayout layout, @Nullable SharedReceiveQueue receives) {
            return layout.completions() - (queuePairCounts.containsKey(receives) ? layout.sharedReceives() : 0);
        }
    }

    private final RdmaDevice device;
    private final List<SharedQueue> queues = new ArrayList<>();

    CompletionQueuePool(RdmaDevice device) {
        this.device = device;
    }

    /** Reserves room until the connection is released. */
    synchronized CompletionPoller reserve(
            Reactor owner,
            QueuePairLayout layout,
            @Nullable SharedReceiveQueue receives,
            CmConnection connection,
            LockedMemory budget)
            throws IOException {
        SharedQueue queue = withRoom(owner, layout, receives, budget);
        queue.reserved += queue.entriesFor(layout, receives);
        if (receives != null) {
            queue.queuePairCounts.merge(receives, 1, Integer::sum);
        }
        connection.onRelease(() -> release(queue, layout, receives));
        return queue.poller;
    }

    private SharedQueue withRoom(
            Reactor owner, QueuePairLayout layout, @Nullable SharedReceiveQueue receives, LockedMemory budget)
            throws IOException {
        long total = 0;
        for (SharedQueue queue : queues) {
            if (queue.owner.equals(owner) && !queue.poller.isBroken()) {
                if (queue.entries - queue.reserved >= queue.entriesFor(layout, receives)) {
                    return queue;
                }
                total += queue.entries;
            }
        }
        int entries = layout.completions();
        int wanted = Math.max(roomToGrow(total, layout, budget), entries);
        // Drivers add an entry and round up to a power of two, so the room up to there is free.
        int rounded =
                Math.min(2 * Integer.highestOneBit(wanted) - 1, device.limits().completions());
        SharedQueue queue = new SharedQueue(owner, device, Math.max(rounded, entries), budget);
        queues.add(queue);
        return queue;
    }

    /**
     * A target's reactor expects many queues. A host's may only ever have one, and a host keeps room to reconnect for
     * no more than each queue needs. So it doubles only where memory is plentiful.
     */
    private int roomToGrow(long total, QueuePairLayout layout, LockedMemory budget) {
        if (!layout.isHost()) {
            return Math.clamp(total, SMALLEST_AT_TARGET, LARGEST_ENTRIES);
        }
        int entries = Math.clamp(total, 1, LARGEST_ENTRIES);
        long bytes = RingMemory.of(device.limits(), budget).completionQueueBytes(entries);
        return Math.max(bytes <= budget.availableBytes() / PLENTY ? entries : 0, SMALLEST_AT_HOST);
    }

    private synchronized void release(SharedQueue queue, QueuePairLayout layout, @Nullable SharedReceiveQueue receives)
            throws IOException {
        if (receives != null) {
            queue.queuePairCounts.computeIfPresent(receives, (_, count) -> count == 1 ? null : count - 1);
        }
        queue.reserved -= queue.entriesFor(layout, receives);
        if (queue.reserved == 0) {
            queues.remove(queue);
            queue.poller.completions.close();
            queue.budget.release(queue.pinnedBytes);
        }
    }
}
