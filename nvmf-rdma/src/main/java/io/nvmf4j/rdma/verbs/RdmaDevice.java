package io.nvmf4j.rdma.verbs;

import java.io.IOException;

/** An RDMA device. Two objects for the same open device are equal. Thread-safe. */
public interface RdmaDevice {
    String name();

    Limits limits();

    ProtectionDomain allocateDomain() throws IOException;

    CompletionQueue createCompletionQueue(int entries) throws IOException;

    /**
     * What the device says that it can do.
     *
     * @param workRequests in each direction of one queue pair
     * @param gatherEntries in one send or receive
     * @param completions in one completion queue
     * @param initiatorDepth RDMA READs that a queue pair can have in flight
     * @param responderResources RDMA READs that a queue pair can serve at once
     */
    record Limits(
            boolean iwarp,
            int workRequests,
            int gatherEntries,
            int completions,
            int initiatorDepth,
            int responderResources) {
        /** The largest NVMe queue. Each entry needs at least a receive and a send, and each of those a completion. */
        public int maxQueueEntries() {
            return Math.min(workRequests, completions / 2);
        }
    }
}
