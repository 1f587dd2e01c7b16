package io.nvmf4j.rdma.host;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.HostQueue;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.HostSlot;
import io.nvmf4j.rdma.queue.CmEventDispatcher;
import io.nvmf4j.rdma.queue.DeviceCommands.Priority;
import io.nvmf4j.rdma.queue.RefCounted;
import io.nvmf4j.rdma.queue.SerialExecutor;
import io.nvmf4j.rdma.queue.TransportContext;
import io.nvmf4j.rdma.verbs.CmEvent;
import io.nvmf4j.rdma.verbs.CmId;
import java.io.IOException;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The connections of one association. They share an event channel and a protection domain. The control reactor owns it.
 */
public final class RdmaSession implements HostSession {
    static final String CLOSED = "the session was closed";

    final TransportContext context;
    final Settings settings;
    final HostMemory memory;
    PortListener portListener = (_, _) -> {};

    /** Set on a set-up thread, before the admin queue's request is sent. */
    volatile @Nullable RdmaPort adminPort;

    private final SerialExecutor steps;
    private final Set<ActiveConnection> connections = new LinkedHashSet<>();
    private @Nullable CompletableFuture<Void> closing;

    /** Opened by the first connect, on a set-up thread. */
    private volatile @Nullable CmEventDispatcher events;

    public RdmaSession(TransportContext context, Settings settings) {
        this.context = context;
        this.settings = settings;
        this.memory = new HostMemory(
                context.platform().lockedMemory(), settings.rdma().relaxedOrdering());
        this.steps = context.newSteps();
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
        ActiveConnection connection = new ActiveConnection(this, queue, owner, handler);
        connections.add(connection);
        return connection.start();
    }

    @Override
    public CompletableFuture<Void> register(Region region) {
        return steps.submit(() -> memory.register(region, true), context.control());
    }

    @Override
    public CompletableFuture<Void> registerReadOnly(Region region) {
        return steps.submit(() -> memory.register(region, false), context.control());
    }

    @Override
    public CompletableFuture<Void> unregister(Region region) {
        return steps.submit(() -> memory.unregister(region), context.control());
    }

    @Override
    public void watchPort(PortListener listener) {
        portListener = listener;
    }

    @Override
    public Optional<RdmaPort> rdmaPort() {
        return Optional.ofNullable(adminPort);
    }

    @Override
    public CompletableFuture<Void> close() {
        if (closing != null) {
            return closing;
        }
        CompletableFuture<Void> closed = new CompletableFuture<>();
        closing = closed;
        memory.revoke();
        Futures.when(
                Futures.all(List.copyOf(connections).stream().map(ActiveConnection::abort)),
                _ -> steps.run(
                        Priority.CUT, this::closeMemory, context.control(), failure -> closeEvents(closed, failure)));
        return closed;
    }

    /** Creates an id on the session's event channel. It blocks. */
    synchronized RefCounted<CmId> createId(Consumer<CmEvent> handler) throws IOException {
        if (memory.isRevoked()) {
            throw new IOException(CLOSED);
        }
        CmEventDispatcher opened = events;
        if (opened == null) {
            opened = new CmEventDispatcher(context);
            opened.start(_ -> {}, reason -> List.copyOf(connections).forEach(connection -> connection.fail(reason)));
            events = opened;
        }
        return opened.createId(handler);
    }

    boolean isFetchingEvents() {
        CmEventDispatcher opened = events;
        return opened != null && opened.isFetching();
    }

    void forget(ActiveConnection connection) {
        connections.remove(connection);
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

    /** Takes the same lock as {@link #createId}, so that no channel or id is created afterwards. */
    private synchronized void closeMemory() throws IOException {
        memory.close();
    }
}
