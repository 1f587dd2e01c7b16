package io.nvmf4j.rdma.verbs;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.core.os.Libc;
import io.nvmf4j.rdma.generated.ibv_comp_channel;
import io.nvmf4j.rdma.generated.ibv_context;
import io.nvmf4j.rdma.generated.ibv_context_ops;
import io.nvmf4j.rdma.generated.rdma_functions;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.atomic.AtomicInteger;

/** An {@code ibv_cq} with its {@code ibv_comp_channel}. One thread at a time calls it. */
final class NativeCompletionQueue implements CompletionQueue {
    private static final AtomicInteger NEXT_VECTOR = new AtomicInteger();

    private final MemorySegment channel;
    private final MemorySegment poll;
    private final MemorySegment requestNotification;
    private final MemorySegment scratch = Arena.ofAuto().allocate(JAVA_LONG, 2);
    private final int fd;
    private long queue;

    private NativeCompletionQueue(MemorySegment channel, MemorySegment queue, MemorySegment operations) {
        this.channel = channel;
        this.queue = queue.address();
        this.fd = ibv_comp_channel.fd(channel);
        this.poll = ibv_context_ops.poll_cq(operations);
        this.requestNotification = ibv_context_ops.req_notify_cq(operations);
        NativeAsyncEvents.add(this.queue, this);
    }

    static CompletionQueue create(MemorySegment context, int entries) throws IOException {
        MemorySegment channel = RdmaLibraries.create("ibv_create_comp_channel", ibv_comp_channel.sizeof(), context);
        try {
            RdmaLibraries.makeNonBlocking(ibv_comp_channel.fd(channel));
            int vector = nextVector(ibv_context.num_comp_vectors(context));
            MemorySegment queue =
                    RdmaLibraries.create("ibv_create_cq", 0, context, entries, MemorySegment.NULL, channel, vector);
            return new NativeCompletionQueue(channel, queue, NativeDevice.operations(context));
        } catch (IOException e) {
            rdma_functions.ibv_destroy_comp_channel(channel);
            throw e;
        }
    }

    /** Completion vectors are used in turn, which spreads the interrupts over the processors. */
    static int nextVector(int vectorCount) {
        return Math.floorMod(NEXT_VECTOR.getAndIncrement(), Math.max(vectorCount, 1));
    }

    MemorySegment pointer() {
        return MemorySegment.ofAddress(live());
    }

    @Override
    public int poll(long arrayAddress, int maxEntries) {
        return DataPathCalls.poll(poll, live(), maxEntries, arrayAddress);
    }

    @Override
    public boolean arm() {
        return DataPathCalls.requestNotification(requestNotification, live()) == 0;
    }

    @Override
    public int fd() {
        return fd;
    }

    @Override
    public void takeNotification() {
        DataPathCalls.takeNotification(channel.address(), live(), scratch.address());
    }

    @Override
    public void close() throws IOException {
        MemorySegment pointer = pointer();
        queue = 0;
        NativeAsyncEvents.remove(pointer.address());
        RdmaLibraries.checkDestroyed("ibv_destroy_cq", rdma_functions.ibv_destroy_cq(pointer));
        if (rdma_functions.ibv_destroy_comp_channel(channel) != 0) {
            // After a device's removal, libibverbs still counts the queue and would leak the descriptor.
            Libc.close(fd);
        }
    }

    private long live() {
        if (queue == 0) {
            throw new IllegalStateException("the completion queue is closed");
        }
        return queue;
    }
}
