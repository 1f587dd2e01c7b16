package io.nvmf4j.rdma.verbs;

import java.io.IOException;

/** An {@code ibv_srq}. One thread posts, without blocking or allocating. */
public interface SharedReceiveQueue {
    /** Posts a chain of {@code ibv_recv_wr}, which is free again on return. Returns 0 or an error number. */
    int postReceive(long firstAddress);

    void close() throws IOException;
}
