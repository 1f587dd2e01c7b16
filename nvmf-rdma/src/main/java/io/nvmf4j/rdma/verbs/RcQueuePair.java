package io.nvmf4j.rdma.verbs;

import java.io.IOException;

/**
 * A reliable-connected (RC) queue pair. One thread posts, without blocking or allocating. Another thread may call
 * {@link #moveToError} at any time, and {@link #close} once posting has ended.
 */
public interface RcQueuePair {
    /** The qp_num, which its completions carry. A later queue pair may get the same one. It does not block. */
    int number();

    /** The sizes that the device granted, which may be larger or smaller than those asked for. It does not block. */
    Sizes granted();

    /** Posts a chain of {@code ibv_send_wr}, which is free again on return. Returns 0 or an error number. */
    int postSend(long firstAddress);

    /** Like {@link #postSend}, for a chain of {@code ibv_recv_wr}. */
    int postReceive(long firstAddress);

    /** After a post has failed, the address of the first request that was not taken. It does not block. */
    long refusedRequest();

    /** Sets how long a peer waits after it found no receive, in InfiniBand's code. It must be connected, and not iWARP. */
    void minRnrTimer(int code) throws IOException;

    /** Moves to the error state, which flushes the posted requests. A request posted later may never complete. */
    void moveToError() throws IOException;

    /** If this succeeds, the device touches no memory for this queue pair again, whatever was still posted. */
    void close() throws IOException;

    record Sizes(int sends, int receives, int sendSges, int receiveSges, int inlineBytes) {}
}
