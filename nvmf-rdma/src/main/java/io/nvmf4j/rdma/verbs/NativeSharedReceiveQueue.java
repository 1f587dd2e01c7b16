package io.nvmf4j.rdma.verbs;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.rdma.generated.ibv_context_ops;
import io.nvmf4j.rdma.generated.ibv_srq_attr;
import io.nvmf4j.rdma.generated.ibv_srq_init_attr;
import io.nvmf4j.rdma.generated.rdma_functions;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** An {@code ibv_srq}, under the threading rules of {@link SharedReceiveQueue}. */
final class NativeSharedReceiveQueue implements SharedReceiveQueue {
    private final MemorySegment post;
    private final MemorySegment failedRequest = Arena.ofAuto().allocate(JAVA_LONG);
    private long queue;

    NativeSharedReceiveQueue(MemorySegment domain, MemorySegment operations, int entries, int sges) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment attributes = ibv_srq_init_attr.allocate(arena);
            ibv_srq_attr.max_wr(ibv_srq_init_attr.attr(attributes), entries);
            ibv_srq_attr.max_sge(ibv_srq_init_attr.attr(attributes), sges);
            queue = RdmaLibraries.create("ibv_create_srq", 0, domain, attributes)
                    .address();
        }
        post = ibv_context_ops.post_srq_recv(operations);
        NativeAsyncEvents.add(queue, this);
    }

    MemorySegment pointer() {
        return MemorySegment.ofAddress(live());
    }

    @Override
    public int postReceive(long firstAddress) {
        return DataPathCalls.post(post, live(), firstAddress, failedRequest.address());
    }

    @Override
    public void close() throws IOException {
        MemorySegment pointer = pointer();
        queue = 0;
        NativeAsyncEvents.remove(pointer.address());
        RdmaLibraries.checkDestroyed("ibv_destroy_srq", rdma_functions.ibv_destroy_srq(pointer));
    }

    private long live() {
        if (queue == 0) {
            throw new IllegalStateException("the shared receive queue is closed");
        }
        return queue;
    }
}
