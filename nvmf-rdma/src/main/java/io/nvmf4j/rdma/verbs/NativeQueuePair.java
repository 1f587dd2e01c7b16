package io.nvmf4j.rdma.verbs;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.rdma.generated.ibv_context_ops;
import io.nvmf4j.rdma.generated.ibv_qp_attr;
import io.nvmf4j.rdma.generated.rdma_functions;
import io.nvmf4j.rdma.generated.rdma_h;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** An {@code ibv_qp}, under the threading rules of {@link RcQueuePair}. */
final class NativeQueuePair implements RcQueuePair {
    private final NativeCmId id;
    private final MemorySegment postSend;
    private final MemorySegment postReceive;
    private final MemorySegment failedRequest = Arena.ofAuto().allocate(JAVA_LONG);
    private long queuePair;

    NativeQueuePair(NativeCmId id, MemorySegment queuePair, MemorySegment operations) {
        this.id = id;
        this.queuePair = queuePair.address();
        this.postSend = ibv_context_ops.post_send(operations);
        this.postReceive = ibv_context_ops.post_recv(operations);
    }

    @Override
    public int postSend(long firstAddress) {
        return DataPathCalls.post(postSend, live(), firstAddress, failedRequest.address());
    }

    @Override
    public int postReceive(long firstAddress) {
        return DataPathCalls.post(postReceive, live(), firstAddress, failedRequest.address());
    }

    @Override
    public void moveToError() throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment attributes = ibv_qp_attr.allocate(arena);
            ibv_qp_attr.qp_state(attributes, rdma_h.IBV_QPS_ERR());
            MemorySegment pointer = MemorySegment.ofAddress(live());
            RdmaLibraries.check(
                    "ibv_modify_qp", rdma_functions.ibv_modify_qp(pointer, attributes, rdma_h.IBV_QP_STATE()));
        }
    }

    @Override
    public void close() throws IOException {
        MemorySegment pointer = MemorySegment.ofAddress(live());
        queuePair = 0;
        id.detachQueuePair();
        RdmaLibraries.checkDestroyed("ibv_destroy_qp", rdma_functions.ibv_destroy_qp(pointer));
    }

    private long live() {
        if (queuePair == 0) {
            throw new IllegalStateException("the queue pair is closed");
        }
        return queuePair;
    }
}
