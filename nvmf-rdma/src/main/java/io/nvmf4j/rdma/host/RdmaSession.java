package io.nvmf4j.rdma.host;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.HostQueue;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.HostSlot;
import io.nvmf4j.rdma.queue.CmEventDispatcher;
import io.nvmf4j.rdma.queue.RefCounted;
import io.nvmf4j.rdma.queue.SerialExecutor;
import io.nvmf4j.rdma.queue.TransportContext;
import io.nvmf4j.rdma.verbs.CmEvent;
import io.nvmf4j.rdma.verbs.CmId;
import java.io.IOException;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The connections of one controller, with one event channel and one protection domain. The control reactor owns it. */
public final class RdmaSession implements HostSession {
    static final String CLOSED = "the session was closed";

    final TransportContext context;
    final Settings settings;
    final HostMemory memory;

    private final SerialExecutor steps;
    private final Set<ActiveConnection> connections = new LinkedHashSet<>();
    private @Nullable CompletableFuture<Void> closing;

    /** Opened by the first connect, on a blocking thread. */
    private volatile @Nullable CmEventDispatcher events;

    public RdmaSession(TransportContext context, Settings settings) {
        this.context = context;
        this.settings = settings;
        this.memory = new HostMemory(context.platform().lockedMemory());
        this.steps = new SerialExecutor(context.platform().blocking());
    }

    @Override
    public CompletableFuture<Void> connect(QueueSettings queue, Reactor owner, HostQueue.Handler handler) {
        if (closing != null) {
            return CompletableFuture.failedFuture(new IOException(CLOSED));
        }
        if (queue.entries() < 2 || queue.entries() > HostSlot.MAX_SLOTS) {
            throw new IllegalArgumentException(
                    "a queue has 2 to " + HostSlot.MAX_SLOTS + " entries, not " + queue.entries());
        }
        ActiveConnection outbound = new ActiveConnection(this, queue, owner, handler);
        connections.add(outbound);
        return outbound.start();
    }

    @Override
    public CompletableFuture<Void> register(Region region) {
        return steps.submit(() -> memory.register(region), context.control());
    }

    @Override
    public CompletableFuture<Void> unregister(Region region) {
        return steps.submit(() -> memory.unregister(region), context.control());
    }

    @Override
    public CompletableFuture<Void> close() {
        if (closing != null) {
            return closing;
        }
        CompletableFuture<Void> closed = new CompletableFuture<>();
        closing = closed;
        memory.revoke();
        // One more than the connections, so that the count cannot reach zero before the last has been asked.
        AtomicInteger uncut = new AtomicInteger(connections.size() + 1);
        Runnable onCut = () -> {
            if (uncut.decrementAndGet() == 0) {
                steps.run(this::closeMemory, context.control(), failure -> closeEvents(closed, failure));
            }
        };
        List.copyOf(connections).forEach(outbound -> outbound.cut(onCut));
        onCut.run();
        return closed;
    }

    /** Makes an id on the session's channel. It blocks. */
    synchronized RefCounted<CmId> createId(Consumer<CmEvent> handler) throws IOException {
        if (memory.isRevoked()) {
            throw new IOException(CLOSED);
        }
        CmEventDispatcher opened = events;
        if (opened == null) {
            opened = new CmEventDispatcher(context);
            opened.start(_ -> {}, reason -> List.copyOf(connections).forEach(outbound -> outbound.lose(reason)));
            events = opened;
        }
        return opened.createId(handler);
    }

    void forget(ActiveConnection outbound) {
        connections.remove(outbound);
    }

    private void closeEvents(CompletableFuture<Void> closed, @Nullable IOException failure) {
        CmEventDispatcher opened = events;
        if (opened == null) {
            Futures.settle(closed, failure);
        } else {
            opened.stop();
            steps.run(opened::release, context.control(), _ -> Futures.settle(closed, failure));
        }
    }

    /** Under the lock of {@link #createId}, so that no channel or id is made after it. */
    private synchronized void closeMemory() throws IOException {
        memory.close();
    }
}
