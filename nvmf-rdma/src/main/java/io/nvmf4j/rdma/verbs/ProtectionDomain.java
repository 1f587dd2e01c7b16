package io.nvmf4j.rdma.verbs;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.rdma.generated.rdma_h;
import java.io.IOException;

/** An {@code ibv_pd}. A queue pair can use only the memory regions of its own protection domain. Thread-safe. */
public interface ProtectionDomain {
    int LOCAL_WRITE = rdma_h.IBV_ACCESS_LOCAL_WRITE();
    int REMOTE_WRITE = rdma_h.IBV_ACCESS_REMOTE_WRITE();
    int REMOTE_READ = rdma_h.IBV_ACCESS_REMOTE_READ();

    /** Lets the device write out of order. A completion still comes after its data. An old kernel ignores it. */
    int RELAXED_ORDERING = rdma_h.IBV_ACCESS_RELAXED_ORDERING();

    /** It does not block. */
    RdmaDevice device();

    MemoryRegion register(Region region, int access) throws IOException;

    SharedReceiveQueue createSharedReceiveQueue(int entries, int sges) throws IOException;

    void close() throws IOException;

    /** An {@code ibv_mr}. */
    interface MemoryRegion {
        int localKey();

        int remoteKey();

        /** If this fails, the device may still reach the memory. */
        void close() throws IOException;
    }
}
