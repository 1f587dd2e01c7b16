package io.nvmf4j.rdma.target;

import io.nvmf4j.core.machine.RdmaDeviceInfo;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.transport.RdmaSettings;
import io.nvmf4j.core.transport.TargetCosts;
import io.nvmf4j.proto.fabrics.Fabrics;
import io.nvmf4j.rdma.queue.QueuePairLayout;
import io.nvmf4j.rdma.queue.RingMemory;
import io.nvmf4j.rdma.verbs.RcQueuePair;
import io.nvmf4j.rdma.verbs.RdmaDevice.Limits;
import org.jspecify.annotations.Nullable;

/** Adds the driver's rings to what {@link TargetLayout} takes, and reads the limits of queues from the device's. */
public record RdmaTargetCosts(Limits limits, boolean sharedReceiveQueues, LockedMemory budget) implements TargetCosts {
    private static final int MANY = Integer.MAX_VALUE;

    /** A NIC without limits on which nothing is shared. */
    private static final Limits UNKNOWN =
            new Limits(false, 0, MANY, MANY, MANY, 1, 1, MANY, MANY, Long.MAX_VALUE, MANY, 0, 0, false);

    /** A reactor's first completion queue has at least this many. */
    private static final int FIRST_COMPLETIONS = 1023;

    /** The costs on a device that is not open, or with null on an unknown one. */
    public static TargetCosts of(@Nullable RdmaDeviceInfo device, RdmaSettings settings, LockedMemory budget) {
        Limits limits = device == null
                ? UNKNOWN
                : new Limits(
                        device.iwarp(),
                        device.vendorId(),
                        device.queueEntries(),
                        device.gatherEntries(),
                        device.completionEntries(),
                        device.readsInFlight(),
                        device.readsInFlight(),
                        device.queuePairs(),
                        device.regions(),
                        Long.MAX_VALUE,
                        device.domains(),
                        device.sharedReceives(),
                        device.sharedReceiveSges(),
                        false);
        return new RdmaTargetCosts(limits, settings.sharedReceiveQueues(), budget);
    }

    @Override
    public Memory ofQueue(int entries, long poolBytes, int inCapsuleBytes) {
        TargetLayout layout = layout(poolBytes, inCapsuleBytes);
        QueuePairLayout queuePair = layout.queuePair(entries);
        int receives = queuePair.ownReceives();
        RcQueuePair.Sizes sizes =
                new RcQueuePair.Sizes(queuePair.sends(), receives, queuePair.sendSges(), 1, queuePair.sendEntryBytes());
        // Completion queues double in size, so up to half of their room is unused.
        int completions = 2 * (sizes.sends() + receives);
        // Each region is rounded up to the kernel's pages, which may be larger than ours.
        long regionBytes = layout.pinnedBytesPerQueue(entries) + layout.regionsPerQueue() * roundingBytes();
        RingMemory rings = RingMemory.of(limits, budget);
        RingMemory anyRings = RingMemory.ofAnyDevice(budget); // A software device's are memory too, in the kernel.
        return new Memory(
                regionBytes + rings.queuePairBytes(sizes) + rings.completionBytes(completions),
                regionBytes
                        + anyRings.queuePairBytes(sizes)
                        + anyRings.completionBytes(completions)
                        + layout.unpinnedBytesPerQueue(entries));
    }

    @Override
    public Memory ofReactor(long poolBytes, int inCapsuleBytes) {
        TargetLayout layout = layout(poolBytes, inCapsuleBytes);
        RingMemory rings = RingMemory.of(limits, budget);
        int shared = layout.sharedReceives();
        long pinnedBytes = layout.pinnedBytesPerReactor()
                + roundingBytes()
                + rings.completionQueueBytes(Math.max(FIRST_COMPLETIONS, 2 * shared))
                + (shared > 0 ? rings.sharedReceiveQueueBytes(shared) + roundingBytes() : 0);
        // On iWARP what is pinned in place of the pool is further memory.
        return new Memory(pinnedBytes, limits.iwarp() ? pinnedBytes : pinnedBytes - poolBytes);
    }

    /** On iWARP a queue has a protection domain of its own, and while it is busy twice as many regions. */
    @Override
    public int maxQueues() {
        int regions = limits.regions() / layout(0, 0).regionsPerQueue();
        return Math.min(limits.queuePairs(), limits.iwarp() ? Math.min(regions / 2, limits.domains()) : regions);
    }

    /** A queue that is much deeper than the shared receive queue would keep emptying it. */
    @Override
    public int maxEntries(long poolBytes, int inCapsuleBytes) {
        int shared = layout(poolBytes, inCapsuleBytes).sharedReceives();
        return Math.min(
                limits.maxQueueEntries(),
                shared > 0 ? Math.max(Integer.highestOneBit(shared), Fabrics.ADMIN_QUEUE_ENTRIES) : MANY);
    }

    /** A command and its data go to separate buffers, so that the data is page-aligned. */
    @Override
    public boolean takesInCapsuleData() {
        return limits.maxSges() > 1;
    }

    private long roundingBytes() {
        return (long) budget.pageBytes() - Region.PAGE_BYTES;
    }

    private TargetLayout layout(long poolBytes, int inCapsuleBytes) {
        return new TargetLayout(limits, new RdmaSettings(null, false, sharedReceiveQueues), poolBytes, inCapsuleBytes);
    }
}
