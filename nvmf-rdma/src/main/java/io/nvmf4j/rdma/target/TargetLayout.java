package io.nvmf4j.rdma.target;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.transport.RdmaSettings;
import io.nvmf4j.rdma.queue.CapsuleBuffers;
import io.nvmf4j.rdma.queue.QueuePairLayout;
import io.nvmf4j.rdma.queue.ReceiveQueue;
import io.nvmf4j.rdma.queue.SendQueue;
import io.nvmf4j.rdma.queue.SharedReceives;
import io.nvmf4j.rdma.verbs.RdmaDevice;

/**
 * The memory that a target takes on one device, for each reactor and for each queue. It leaves out the driver's rings.
 *
 * @param poolBytes the size of the reactor's buffer pool
 */
public record TargetLayout(RdmaDevice.Limits limits, RdmaSettings settings, long poolBytes, int inCapsuleBytes) {
    /** Drivers add an entry and round up to a power of two. */
    private static final int MOST_SHARED_RECEIVES = 4095;

    private static final int LEAST_SHARED_RECEIVES = 16;

    /**
     * The buffers of one shared receive queue, or 0 if each queue has receives of its own. iWARP has none, since its queues
     * share no domain, and a message that finds no receive ends its connection. They pin no more than the pool, unless that
     * would be too few. A small pool must not turn sharing off, since admin queues are priced as I/O queues are.
     */
    public int sharedReceives() {
        if (!settings.sharedReceiveQueues()
                || limits.iwarp()
                || limits.sharedReceiveSges() < SharedReceives.sges(inCapsuleBytes)) {
            return 0;
        }
        int most = Math.min(MOST_SHARED_RECEIVES, Math.min(limits.sharedReceives(), limits.completions() / 2));
        return most < LEAST_SHARED_RECEIVES
                ? 0
                : Math.clamp(poolBytes / CapsuleBuffers.sizeBytes(1, inCapsuleBytes), LEAST_SHARED_RECEIVES, most);
    }

    public QueuePairLayout queuePair(int entries) {
        return QueuePairLayout.ofTarget(entries, inCapsuleBytes).withSharedReceives(sharedReceives());
    }

    /**
     * The pool and the first shared receive queue. On iWARP the pool is not pinned, and the queues' larger staging areas
     * may take as much in its place.
     */
    public long pinnedBytesPerReactor() {
        return poolBytes + Region.wholePages(CapsuleBuffers.sizeBytes(sharedReceives(), inCapsuleBytes));
    }

    /** It includes the queue's part of the further shared receive queue that is made when one has too many queues. */
    public long pinnedBytesPerQueue(int entries) {
        int sharedBuffers = sharedReceives() > 0 ? SharedReceiveGroup.BUFFERS_PER_QUEUE : 0;
        return queuePair(entries).pinnedBytes()
                + CapsuleBuffers.sizeBytes(sharedBuffers, inCapsuleBytes)
                + (limits.iwarp() ? StagingMemory.FIRST_BYTES : 0);
    }

    /** With shared receives, most of this is touched only while the host is over its share. */
    public long unpinnedBytesPerQueue(int entries) {
        QueuePairLayout layout = queuePair(entries);
        return SendQueue.requestBytes(layout)
                + ReceiveQueue.requestBytes(layout)
                + CapsuleBuffers.sizeBytes(entries - layout.ownReceives(), inCapsuleBytes);
    }

    /** The memory regions that a queue must have. A busy iWARP queue takes two more if it can. */
    public int regionsPerQueue() {
        return limits.iwarp() ? 2 : 1;
    }
}
