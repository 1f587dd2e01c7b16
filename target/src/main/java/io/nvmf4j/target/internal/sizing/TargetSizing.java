package io.nvmf4j.target.internal.sizing;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.MemoryLimits;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.fabrics.Fabrics;
import io.nvmf4j.target.internal.sizing.QueueBudget.Bound;
import io.nvmf4j.target.internal.spec.TransportSpec;
import java.io.IOException;
import java.util.Optional;

/**
 * The sizes of pools and queues, fitted to three kinds of memory. Queues take up to half of the heap. Of the memory
 * outside it, pools take up to a quarter, spare buffers an eighth, and queues most of the rest. Of what may be pinned,
 * pools take up to a quarter and queues up to a half, which leaves room for io_uring and for a host in the same process.
 *
 * @param poolBytes of each reactor's pool
 * @param spareBytes what each reactor may map besides, for transports that pin nothing
 * @param queues what all queues together may take
 */
public record TargetSizing(
        int maxTransferBytes,
        TransportSpec settings,
        long poolBytes,
        long spareBytes,
        long adminPoolBytes,
        QueueMemory queues,
        MemoryLimits limits,
        long memlockBytes,
        boolean memlockShrankPools) {
    record QueueMemory(long heapBytes, long nativeBytes, long pinnedBytes) {}

    /** The heap that the target and a transport use. A controller fits in the allowance of its first two queues. */
    private static final int HEAP_BYTES_PER_ENTRY = 600;

    private static final int HEAP_BYTES_PER_QUEUE = 8 << 10;

    /** For the JVM's code, classes and stacks. */
    private static final long RUNTIME_BYTES = 64 << 20;

    private static final int LEAST_TRANSFER_BYTES = 32 << 10;
    private static final long FULL_POOL_BYTES = 32 << 20;
    private static final long FULL_SPARE_BYTES = 1 << 30;
    private static final int FULL_ENTRIES = 256;

    /** Queues get shorter until at least this many can be pinned. */
    private static final int WANTED_PINNED_QUEUES = 64;

    /** Queues also get shorter until at least this many fit in memory. */
    private static final int WANTED_QUEUES = 512;

    /** A host may hold a quarter of a pool, and that must cover its largest transfer. */
    private static final int TRANSFERS_PER_POOL = 4;

    private static final String FEWER_QUEUES = "disconnect a host, connect with a lower --nr-io-queues, or ";

    public static TargetSizing fit(
            LockedMemory memory,
            MemoryLimits limits,
            boolean pinned,
            int reactors,
            int wantedBytes,
            TransportSpec settings)
            throws IOException {
        long availableBytes = pinned ? memory.availableBytes() : LockedMemory.UNLIMITED;
        long shareBytes = availableBytes / 4 / (reactors + 1);
        int transferBytes = (int) Long.highestOneBit(Math.min(wantedBytes, shareBytes / TRANSFERS_PER_POOL));
        long leastPoolBytes = (long) TRANSFERS_PER_POOL * LEAST_TRANSFER_BYTES;
        if (transferBytes < LEAST_TRANSFER_BYTES) {
            throw memory.shortage(
                    4L * (reactors + 1) * leastPoolBytes, "an RDMA target with " + reactors + " reactors");
        }
        long heapBytes = Math.min(limits.heapBytes(), limits.totalBytes() / 2);
        long nativeBytes = Math.max(limits.totalBytes() - heapBytes - RUNTIME_BYTES, limits.totalBytes() / 8);
        long adminBytes = (long) TRANSFERS_PER_POOL * transferBytes;
        long pinnableBytes = (availableBytes / 4 - adminBytes) / reactors;
        long fittingBytes = Math.min(FULL_POOL_BYTES, Math.max(adminBytes, nativeBytes / 4 / reactors));
        long poolBytes = Math.min(pinnableBytes, fittingBytes) / Region.PAGE_BYTES * Region.PAGE_BYTES;
        long spareBytes = Math.clamp(nativeBytes / 8 / reactors, poolBytes, FULL_SPARE_BYTES);
        long restBytes = Math.max(nativeBytes - (reactors + 1) * (poolBytes + spareBytes), nativeBytes / 8);
        // The last eighth is left to the backends and the kernel's sockets.
        QueueMemory queues = new QueueMemory(heapBytes / 2, restBytes / 8 * 7, availableBytes / 2);
        return new TargetSizing(
                transferBytes,
                settings,
                poolBytes,
                spareBytes,
                adminBytes,
                queues,
                limits,
                memory.limitBytes(),
                pinnableBytes < fittingBytes);
    }

    public long adminSpareBytes() {
        return Math.max(adminPoolBytes, spareBytes / 16);
    }

    /** Creates the queue budget of one transport. */
    public QueueBudget queues(Transport transport, int maxQueues) {
        int entries = FULL_ENTRIES;
        while (entries > Fabrics.ADMIN_QUEUE_ENTRIES
                && (fitPinned(transport, entries) < WANTED_PINNED_QUEUES
                        || fitMemory(transport, entries).queues() < Math.min(maxQueues, WANTED_QUEUES))) {
            entries /= 2;
        }
        int pinnable = fitPinned(transport, entries);
        Bound own = maxQueues < pinnable
                ? new Bound(maxQueues, FEWER_QUEUES + "raise max_queues")
                : new Bound(pinnable, memlock() + " allows no more. " + LockedMemory.REMEDY);
        return new QueueBudget(own, fitMemory(transport, entries), entries);
    }

    /** Throws if the pools, which may have been sized for TCP alone, are too large to be pinned for RDMA. */
    public void requirePinnable(LockedMemory memory, int reactors) throws IOException {
        if (adminPoolBytes + reactors * poolBytes > memory.limitBytes() / 4) {
            throw new IOException("the buffers were sized without RDMA, and do not fit the memlock limit of "
                    + Text.bytes(memory.limitBytes()) + ": start the target again with this listener");
        }
    }

    /** Names the limit that has made pools or queues smaller than usual, if one has. */
    public Optional<String> reducedBy(Transport transport, QueueBudget budget) {
        if (memlockShrankPools || fitPinned(transport, FULL_ENTRIES) < WANTED_PINNED_QUEUES) {
            return transport.pinsMemory() ? Optional.of(memlock()) : Optional.empty();
        }
        return poolBytes < FULL_POOL_BYTES || budget.maxEntries < FULL_ENTRIES
                ? Optional.of(memory() + " and " + heap())
                : Optional.empty();
    }

    public String describe(QueueBudget budget) {
        return "up to " + budget.capacity + " queues of " + budget.maxEntries + " entries, transfers of "
                + Text.bytes(maxTransferBytes) + ", and " + Text.bytes(poolBytes) + " of buffers for each reactor";
    }

    private int fitPinned(Transport transport, int entries) {
        return transport.pinsMemory()
                ? count(queues.pinnedBytes, transport.pinnedBytesPerTargetQueue(entries, settings.inCapsuleBytes()))
                : Integer.MAX_VALUE;
    }

    private Bound fitMemory(Transport transport, int entries) {
        int onHeap = count(queues.heapBytes, HEAP_BYTES_PER_QUEUE + (long) entries * HEAP_BYTES_PER_ENTRY);
        int outside =
                count(queues.nativeBytes, transport.nativeBytesPerTargetQueue(entries, settings.inCapsuleBytes()));
        boolean heapIsShort = onHeap < outside && limits.heapBytes() <= limits.totalBytes() / 2;
        String remedy = heapIsShort
                ? heap() + " allows no more: " + FEWER_QUEUES + "raise -Xmx (for nvmf4j, in NVMF4J_JAVA_OPTS)"
                : memory() + " allows no more: " + FEWER_QUEUES
                        + "give the target more (MemoryMax= in a systemd unit, --memory for Docker)";
        return new Bound(Math.max(2, Math.min(onHeap, outside)), remedy);
    }

    private static int count(long budgetBytes, long queueBytes) {
        return Math.clamp(budgetBytes / Math.max(1, queueBytes), 0, Integer.MAX_VALUE);
    }

    private String memlock() {
        return "the memlock limit of " + Text.bytes(memlockBytes);
    }

    private String memory() {
        return Text.bytes(limits.totalBytes()) + " of memory";
    }

    private String heap() {
        return "a heap of " + Text.bytes(limits.heapBytes());
    }
}
