package io.nvmf4j.rdma.target;

import io.nvmf4j.core.transport.RdmaSettings;
import io.nvmf4j.rdma.queue.QueuePairLayout;
import io.nvmf4j.rdma.queue.ReceiveQueue;
import io.nvmf4j.rdma.queue.SendQueue;
import io.nvmf4j.rdma.verbs.RdmaDevice;

/**
 * The memory that a target takes on one device, for each reactor and for each queue. It leaves out the driver's rings.
 *
 * @param poolBytes the size of the reactor's buffer pool
 */
public record TargetLayout(RdmaDevice.Limits limits, RdmaSettings settings, long poolBytes, int inCapsuleBytes) {
    /** The buffers of one shared receive queue, or 0 if each queue has receives of its own. */
    public int sharedReceives() {
        return 0;
    }

    public QueuePairLayout queuePair(int entries) {
        return QueuePairLayout.ofTarget(entries, inCapsuleBytes);
    }

    /** On iWARP the pool is not pinned, and the queues' larger staging areas may take as much in its place. */
    public long pinnedBytesPerReactor() {
        return poolBytes;
    }

    public long pinnedBytesPerQueue(int entries) {
        return queuePair(entries).pinnedBytes() + (limits.iwarp() ? StagingMemory.FIRST_BYTES : 0);
    }

    public long unpinnedBytesPerQueue(int entries) {
        QueuePairLayout layout = queuePair(entries);
        return SendQueue.requestBytes(layout) + ReceiveQueue.requestBytes(layout);
    }

    /** The memory regions that a queue must have. A busy iWARP queue takes two more if it can. */
    public int regionsPerQueue() {
        return limits.iwarp() ? 2 : 1;
    }
}
