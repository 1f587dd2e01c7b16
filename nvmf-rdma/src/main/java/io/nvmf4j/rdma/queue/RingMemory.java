package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.rdma.verbs.RcQueuePair;
import io.nvmf4j.rdma.verbs.RdmaDevice;

/**
 * The memory that a driver pins for the rings of its queues, which counts against the memlock limit. No verb reports it.
 * So these are upper bounds, from rdma-core's providers for mlx5, irdma, bnxt_re and erdma. Immutable.
 */
public final class RingMemory {
    /** mlx5 leaves room in each send request for binding a memory window, and rounds it up to blocks. */
    private static final int MLX5_SEND_OVERHEAD_BYTES = 192;

    private static final int MLX5_BLOCK_BYTES = 64;
    private static final int SGE_BYTES = 16;

    /** bnxt_re's requests have a fixed size. Its send ring has spare requests, and a table of packet numbers. */
    private static final int BNXT_REQUEST_BYTES = 128;

    private static final int BNXT_PACKET_NUMBER_BYTES = 8;
    private static final int BNXT_SPARE_SENDS = 129;
    private static final int COMPLETION_BYTES = 64;

    private final boolean pinned;
    private final LockedMemory budget;

    private RingMemory(boolean pinned, LockedMemory budget) {
        this.pinned = pinned;
        this.budget = budget;
    }

    /** The prices on this device. A software device keeps its rings in the kernel, so they cost nothing. */
    public static RingMemory of(RdmaDevice.Limits limits, LockedMemory budget) {
        int vendor = limits.vendorId();
        return new RingMemory(
                vendor != RdmaDevice.Limits.SOFT_ROCE_VENDOR && vendor != RdmaDevice.Limits.SOFT_IWARP_VENDOR, budget);
    }

    /** The prices to plan with while the device is not known. */
    public static RingMemory ofAnyDevice(LockedMemory budget) {
        return new RingMemory(true, budget);
    }

    /** A queue pair that uses a shared receive queue has no receives. */
    public long queuePairBytes(RcQueuePair.Sizes sizes) {
        int payloadBytes = Math.max(sizes.sendSges() * SGE_BYTES, Integer.BYTES + sizes.inlineBytes());
        long requestBytes =
                (long) Math.ceilDiv(MLX5_SEND_OVERHEAD_BYTES + payloadBytes, MLX5_BLOCK_BYTES) * MLX5_BLOCK_BYTES;
        long sendBytes = Math.max(
                powerOfTwo(sizes.sends() * requestBytes),
                powerOfTwo((long) sizes.sends() + BNXT_SPARE_SENDS) * (BNXT_REQUEST_BYTES + BNXT_PACKET_NUMBER_BYTES));
        return price(sendBytes + receiveBytes(sizes.receives()));
    }

    public long sharedReceiveQueueBytes(int entries) {
        return price(receiveBytes(entries));
    }

    /** One less than a power of two is the cheapest size for its room. */
    public long completionQueueBytes(int entries) {
        return price(powerOfTwo(entries + 1L) * COMPLETION_BYTES);
    }

    /** What so many entries add to a larger completion queue. */
    public long completionBytes(int entries) {
        return pinned ? (long) entries * COMPLETION_BYTES : 0;
    }

    /** mlx5's shared receive queue costs the same: it has twice as many requests, of half the size. */
    private static long receiveBytes(int entries) {
        return entries == 0 ? 0 : powerOfTwo(entries + 1L) * BNXT_REQUEST_BYTES;
    }

    /** A further page holds the doorbell records. */
    private long price(long ringBytes) {
        return pinned ? budget.wholePages(ringBytes) + budget.pageBytes() : 0;
    }

    private static long powerOfTwo(long least) {
        return Long.highestOneBit(2 * least - 1);
    }
}
