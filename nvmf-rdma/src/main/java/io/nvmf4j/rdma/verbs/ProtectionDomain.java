package io.nvmf4j.rdma.verbs;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.rdma.generated.rdma_h;
import java.io.IOException;

/** The queue pairs and the registrations that they may use. Thread-safe. */
public interface ProtectionDomain {
    int LOCAL_WRITE = rdma_h.IBV_ACCESS_LOCAL_WRITE();
    int REMOTE_WRITE = rdma_h.IBV_ACCESS_REMOTE_WRITE();
    int REMOTE_READ = rdma_h.IBV_ACCESS_REMOTE_READ();

    Keys register(Region region, int access) throws IOException;

    void close() throws IOException;

    /** A registration. */
    interface Keys {
        int local();

        int remote();

        /** If this fails, the device may still reach the memory. */
        void close() throws IOException;
    }
}
