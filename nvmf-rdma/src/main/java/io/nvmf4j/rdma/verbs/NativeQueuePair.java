package io.nvmf4j.rdma.verbs;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.rdma.generated.ibv_context_ops;
import io.nvmf4j.rdma.generated.ibv_qp;
import io.nvmf4j.rdma.generated.ibv_qp_attr;
import io.nvmf4j.rdma.generated.rdma_functions;
import io.nvmf4j.rdma.generated.rdma_h;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.function.Consumer;

/** An {@code ibv_qp}, under the threading rules of {@link RcQueuePair}. */
final class NativeQueuePair implements RcQueuePair {
    private final NativeCmId id;
    private final MemorySegment postSend;
    private final MemorySegment postReceive;
    private final MemorySegment failedRequest = Arena.ofAuto().allocate(JAVA_LONG);
    private final int number;
    private final Sizes granted;
    private long queuePair;

    NativeQueuePair(NativeCmId id, MemorySegment queuePair, MemorySegment operations, Sizes granted) {
        this.number = ibv_qp.qp_num(queuePair.reinterpret(ibv_qp.sizeof()));
        this.granted = granted;
        this.id = id;
        this.queuePair = queuePair.address();
        this.postSend = ibv_context_ops.post_send(operations);
        this.postReceive = ibv_context_ops.post_recv(operations);
        NativeAsyncEvents.add(this.queuePair, this);
    }

    @Override
    public int number() {
        return number;
    }

    @Override
    public Sizes granted() {
        return granted;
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
    public long refusedRequest() {
        return failedRequest.get(JAVA_LONG, 0);
    }

    @Override
    public void minRnrTimer(int code) throws IOException {
        modify(rdma_h.IBV_QP_MIN_RNR_TIMER(), attributes -> ibv_qp_attr.min_rnr_timer(attributes, (byte) code));
    }

    @Override
    public void moveToError() throws IOException {
        modify(rdma_h.IBV_QP_STATE(), attributes -> ibv_qp_attr.qp_state(attributes, rdma_h.IBV_QPS_ERR()));
    }

    @Override
    public void close() throws IOException {
        MemorySegment pointer = MemorySegment.ofAddress(live());
        queuePair = 0;
        NativeAsyncEvents.remove(pointer.address());
        id.detachQueuePair();
        RdmaLibraries.checkDestroyed("ibv_destroy_qp", rdma_functions.ibv_destroy_qp(pointer));
    }

    private void modify(int mask, Consumer<MemorySegment> change) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment attributes = ibv_qp_attr.allocate(arena);
            change.accept(attributes);
            RdmaLibraries.check(
                    "ibv_modify_qp", rdma_functions.ibv_modify_qp(MemorySegment.ofAddress(live()), attributes, mask));
        }
    }

    private long live() {
        if (queuePair == 0) {
            throw new IllegalStateException("the queue pair is closed");
        }
        return queuePair;
    }
}
