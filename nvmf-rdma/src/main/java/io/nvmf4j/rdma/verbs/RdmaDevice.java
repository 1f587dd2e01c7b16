package io.nvmf4j.rdma.verbs;

import java.io.IOException;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** An RDMA device. Two objects for the same open device are equal. Thread-safe. */
public interface RdmaDevice {
    /** It does not block. */
    String name();

    /** It does not block. */
    Limits limits();

    /** The NUMA node of its PCI slot, or -1 if it has none. It does not block. */
    int numaNode();

    ProtectionDomain allocateDomain() throws IOException;

    CompletionQueue createCompletionQueue(int entries) throws IOException;

    /** Readable while an asynchronous event waits. It does not block. */
    int asyncEventFd();

    /** The next asynchronous event, copied and acknowledged, or null. It does not wait for one. */
    @Nullable
    DeviceEvent nextAsyncEvent() throws IOException;

    /**
     * The device's attributes, from {@code ibv_query_device}. All processes on the machine share its objects.
     *
     * @param vendorId vendor_id: an IEEE OUI or a PCI vendor id, as the driver chooses
     * @param workRequests max_qp_wr: the size of a send or receive queue
     * @param maxSges max_sge: the scatter/gather entries in one work request, or the smaller number if sends and
     *     receives differ
     * @param completions max_cqe: the size of a completion queue
     * @param initiatorDepth max_qp_init_rd_atom: the RDMA READs that a queue pair can have outstanding
     * @param responderResources max_qp_rd_atom: the RDMA READs that a queue pair can serve at once
     * @param queuePairs max_qp
     * @param regions max_mr
     * @param regionBytes max_mr_size
     * @param domains max_pd
     * @param sharedReceives max_srq_wr: the size of a shared receive queue, or 0 if the device has none
     * @param sharedReceiveSges max_srq_sge
     * @param memoryExtensions whether it has the memory management extensions, which include Send with Invalidate
     */
    record Limits(
            boolean iwarp,
            int vendorId,
            int workRequests,
            int maxSges,
            int completions,
            int initiatorDepth,
            int responderResources,
            int queuePairs,
            int regions,
            long regionBytes,
            int domains,
            int sharedReceives,
            int sharedReceiveSges,
            boolean memoryExtensions) {
        public static final int SOFT_IWARP_VENDOR = 0x626d74;
        public static final int SOFT_ROCE_VENDOR = 0xffffff;

        /**
         * Vendors whose rdma-core provider cannot post a Send with Invalidate, whatever the kernel's driver can: mana,
         * ocrdma and pvrdma. 0 is SoftRoCE from before it had an id, and until Linux 4.20 that misread the opcode.
         */
        private static final Set<Integer> VENDORS_WITHOUT_INVALIDATE = Set.of(0x1414, 0x10df, 0x15ad, 0);

        /**
         * Mellanox (which has two ids), Intel and Broadcom drop a queue pair's completions under the lock that a poll
         * holds. A poll of a software device only copies completions. cxgb4 and erdma do neither.
         */
        private static final Set<Integer> VENDORS_WITH_SAFE_DESTROY =
                Set.of(0x02c9, 0x15b3, 0x8086, 0x14e4, SOFT_ROCE_VENDOR, SOFT_IWARP_VENDOR);

        public boolean sendsWithInvalidate() {
            return memoryExtensions && !VENDORS_WITHOUT_INVALIDATE.contains(vendorId);
        }

        /** Whether it is known to be safe to poll while a queue pair with unpolled completions is destroyed. */
        public boolean allowsPollDuringDestroy() {
            return VENDORS_WITH_SAFE_DESTROY.contains(vendorId);
        }

        /** The largest NVMe queue. Each entry needs at least a receive and a send, and each of those a completion. */
        public int maxQueueEntries() {
            return Math.min(workRequests, completions / 2);
        }
    }
}
