package io.nvmf4j.target.engine;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.MemoryLimits;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.proto.Fabrics;
import io.nvmf4j.proto.Text;
import java.io.IOException;

/**
 * The sizes of pools and queues, fitted to the memory that may be pinned. Pools take up to a quarter of it and queues up
 * to a half, which leaves room for io_uring and for a host in the same process.
 *
 * @param poolBytes of each reactor's pool
 * @param spareBytes what each reactor may map besides, for transports that pin nothing
 * @param queueBudgetBytes what all queues together may pin
 */
record Sizing(int maxTransferBytes, long poolBytes, long spareBytes, long adminPoolBytes, long queueBudgetBytes) {
    static final int IN_CAPSULE_BYTES = Region.PAGE_BYTES;

    private static final int LEAST_TRANSFER_BYTES = 32 << 10;
    private static final long FULL_POOL_BYTES = 32 << 20;
    private static final long FULL_SPARE_BYTES = 1 << 30;
    private static final int FULL_ENTRIES = 256;

    /** Queues get shorter until at least this many fit. */
    private static final int WANTED_QUEUES = 64;

    /** A host may hold a quarter of a pool, and that must cover its largest transfer. */
    private static final int TRANSFERS_PER_POOL = 4;

    static Sizing fit(LockedMemory memory, MemoryLimits limits, boolean pinned, int reactors, int wantedBytes)
            throws IOException {
        long availableBytes = pinned ? memory.availableBytes() : LockedMemory.UNLIMITED;
        long shareBytes = availableBytes / 4 / (reactors + 1);
        int transferBytes = (int) Long.highestOneBit(Math.min(wantedBytes, shareBytes / TRANSFERS_PER_POOL));
        long leastPoolBytes = (long) TRANSFERS_PER_POOL * LEAST_TRANSFER_BYTES;
        if (transferBytes < LEAST_TRANSFER_BYTES) {
            throw memory.shortage(
                    4L * (reactors + 1) * leastPoolBytes, "an RDMA target with " + reactors + " reactors");
        }
        long adminBytes = (long) TRANSFERS_PER_POOL * transferBytes;
        long poolBytes = Math.min(FULL_POOL_BYTES, (availableBytes / 4 - adminBytes) / reactors);
        long spareBytes = Math.clamp(limits.totalBytes() / 8 / reactors, poolBytes, FULL_SPARE_BYTES);
        return new Sizing(
                transferBytes,
                poolBytes / Region.PAGE_BYTES * Region.PAGE_BYTES,
                spareBytes,
                adminBytes,
                availableBytes / 2);
    }

    long adminSpareBytes() {
        return Math.max(adminPoolBytes, spareBytes / 16);
    }

    /** The room for one transport's queues. */
    QueueBudget queues(Transport transport, int maxQueues) {
        if (!transport.pinsMemory()) {
            return new QueueBudget(maxQueues, FULL_ENTRIES);
        }
        int entries = FULL_ENTRIES;
        while (entries > Fabrics.ADMIN_QUEUE_ENTRIES && queuesThatFit(transport, entries) < WANTED_QUEUES) {
            entries /= 2;
        }
        return new QueueBudget((int) Math.min(maxQueues, queuesThatFit(transport, entries)), entries);
    }

    /** Sizes that were chosen with no RDMA in sight may be too large for it. */
    void requirePinnable(LockedMemory memory, int reactors) throws IOException {
        if (adminPoolBytes + reactors * poolBytes > memory.limitBytes() / 4) {
            throw new IOException("the buffers were sized without RDMA, and do not fit the memlock limit of "
                    + Text.bytes(memory.limitBytes()) + ": start the target again with this listener");
        }
    }

    boolean isReduced() {
        return poolBytes < FULL_POOL_BYTES;
    }

    String describe(QueueBudget queues) {
        return "up to " + queues.capacity + " queues of " + queues.maxEntries + " entries, transfers of "
                + Text.bytes(maxTransferBytes) + ", and " + Text.bytes(poolBytes) + " of buffers for each reactor";
    }

    private long queuesThatFit(Transport transport, int entries) {
        return queueBudgetBytes / transport.pinnedBytesPerTargetQueue(entries, IN_CAPSULE_BYTES);
    }
}
