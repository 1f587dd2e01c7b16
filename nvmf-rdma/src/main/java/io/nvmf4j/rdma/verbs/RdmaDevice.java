package io.nvmf4j.rdma.verbs;

import java.io.IOException;

/** An RDMA device. Two objects for the same open device are equal. Thread-safe. */
public interface RdmaDevice {
    String name();

    Limits limits();

    ProtectionDomain allocateDomain() throws IOException;

    CompletionQueue createCompletionQueue(int entries) throws IOException;

    /**
     * The device's attributes, from {@code ibv_query_device}.
     *
     * @param workRequests max_qp_wr: the size of a send or receive queue
     * @param maxSges max_sge: the scatter/gather entries in one work request
     * @param completions max_cqe: the size of a completion queue
     * @param initiatorDepth max_qp_init_rd_atom: the RDMA READs that a queue pair can have outstanding
     * @param responderResources max_qp_rd_atom: the RDMA READs that a queue pair can serve at once
     */
    record Limits(
            boolean iwarp, int workRequests, int maxSges, int completions, int initiatorDepth, int responderResources) {
        /** The largest NVMe queue. Each entry needs at least a receive and a send, and each of those a completion. */
        public int maxQueueEntries() {
            return Math.min(workRequests, completions / 2);
        }
    }
}
