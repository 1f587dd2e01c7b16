package io.nvmf4j.target.internal.sizing;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.MemoryLimits;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.proto.Text;
import io.nvmf4j.target.internal.spec.TransportSpec;
import java.io.IOException;
import java.util.List;

/**
 * The sizes of pools, and the shares of queues, in three kinds of memory. Queues take up to half of the heap. Of the memory
 * outside it, pools and RDMA's buffers take up to a quarter, spare buffers an eighth, and queues most of the rest. Of what
 * may be pinned, the pools on all devices take up to a quarter, and together with the queues three quarters. That leaves
 * room for io_uring and for a host in the same process.
 *
 * @param devices the number of RDMA devices that it has planned for
 * @param poolBytes of each reactor's pool
 * @param spareBytes what each reactor may map besides, for transports that pin nothing
 * @param queues what all queues together may take, with what the reactors need on each device
 */
public record TargetSizing(
        int reactors,
        int devices,
        int maxTransferBytes,
        TransportSpec settings,
        long poolBytes,
        long spareBytes,
        long adminPoolBytes,
        QueueShares queues,
        MemoryLimits limits,
        long memlockBytes,
        boolean memlockShrankPools) {
    record QueueShares(long heapBytes, long nativeBytes, long pinnedBytes) {}

    /** For the JVM's code, classes and stacks. */
    private static final long RUNTIME_BYTES = 64 << 20;

    private static final int LEAST_TRANSFER_BYTES = 32 << 10;
    private static final long FULL_POOL_BYTES = 32 << 20;
    private static final long FULL_SPARE_BYTES = 1 << 30;

    /** A host may hold a quarter of a pool, and that must cover its largest transfer. */
    private static final int TRANSFERS_PER_POOL = 4;

    private static final long LEAST_POOL_BYTES = (long) TRANSFERS_PER_POOL * LEAST_TRANSFER_BYTES;

    /** The most devices that RDMA listeners at these addresses can use. The machine's are 0 if they are not known. */
    public static int devicesOf(List<String> hosts, int onMachine) {
        int addresses = (int) hosts.stream().distinct().count();
        boolean wildcard = hosts.stream().anyMatch(host -> host.matches("[0.:]+"));
        return onMachine == 0 ? addresses : wildcard ? onMachine : Math.min(addresses, onMachine);
    }

    /** With no devices, the pools are not fitted to the memlock limit. */
    public static TargetSizing fit(
            LockedMemory memory,
            MemoryLimits limits,
            int wantedDevices,
            int reactors,
            int wantedBytes,
            TransportSpec settings)
            throws IOException {
        long availableBytes = wantedDevices > 0 ? memory.availableBytes() : LockedMemory.UNLIMITED;
        // With large pages, a reactor's few rings and regions on a device cost about as much as a small pool.
        long roundingBytes = 2L * (memory.pageBytes() - Region.PAGE_BYTES);
        long leastBytes = 4L * (reactors + 1) * (LEAST_POOL_BYTES + roundingBytes);
        if (availableBytes < leastBytes) {
            throw memory.shortage(leastBytes, "an RDMA target with " + reactors + " reactors");
        }
        int devices = (int) Math.min(wantedDevices, availableBytes / leastBytes);
        long allPoolsBytes = availableBytes / 4 / Math.max(devices, 1) - (reactors + 1) * roundingBytes;
        int transferBytes =
                (int) Long.highestOneBit(Math.min(wantedBytes, allPoolsBytes / (reactors + 1) / TRANSFERS_PER_POOL));
        long heapBytes = Math.min(limits.heapBytes(), limits.totalBytes() / 2);
        long nativeBytes = Math.max(limits.totalBytes() - heapBytes - RUNTIME_BYTES, limits.totalBytes() / 8);
        long adminBytes = (long) TRANSFERS_PER_POOL * transferBytes;
        long pinnableBytes = (allPoolsBytes - adminBytes) / reactors;
        // On each device a reactor may take as much again as its pool, for shared receives or for staging.
        long fittingBytes = Math.min(FULL_POOL_BYTES, Math.max(adminBytes, nativeBytes / 4 / reactors / (1 + devices)));
        long poolBytes = Math.min(pinnableBytes, fittingBytes) / Region.PAGE_BYTES * Region.PAGE_BYTES;
        long spareBytes = Math.clamp(nativeBytes / 8 / reactors, poolBytes, FULL_SPARE_BYTES);
        long buffersBytes = reactors * (poolBytes + spareBytes) + adminBytes + adminSpareBytes(adminBytes, spareBytes);
        long restBytes = Math.max(nativeBytes - buffersBytes, nativeBytes / 8);
        // The last eighth is left to the backends and the kernel's sockets.
        QueueShares queues = new QueueShares(heapBytes / 2, restBytes / 8 * 7, memory.availableBytes() / 4 * 3);
        return new TargetSizing(
                reactors,
                devices,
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
        return adminSpareBytes(adminPoolBytes, spareBytes);
    }

    private static long adminSpareBytes(long adminPoolBytes, long spareBytes) {
        return Math.max(adminPoolBytes, spareBytes / 16);
    }

    /** Throws if the pools, which may have been sized for TCP alone, are too large to be pinned for RDMA. */
    public void requirePinnable() throws IOException {
        if (adminPoolBytes + reactors * poolBytes > memlockBytes / 4) {
            throw new IOException("the buffers were sized without RDMA, and do not fit the memlock limit of "
                    + Text.bytes(memlockBytes) + ": start the target again with this listener");
        }
    }

    boolean hasSmallPools() {
        return poolBytes < FULL_POOL_BYTES;
    }

    public String describe() {
        return "transfers of " + Text.bytes(maxTransferBytes) + ", and " + Text.bytes(poolBytes)
                + " of buffers for each reactor";
    }
}
