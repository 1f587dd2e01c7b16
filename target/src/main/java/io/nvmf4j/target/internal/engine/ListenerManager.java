package io.nvmf4j.target.internal.engine;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.TargetCosts;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.proto.admin.AsyncEvent;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.target.internal.controller.Controller;
import io.nvmf4j.target.internal.controller.Registry;
import io.nvmf4j.target.internal.controller.TargetListener;
import io.nvmf4j.target.internal.fabrics.ConnectHandler;
import io.nvmf4j.target.internal.fabrics.ListenerAcceptor;
import io.nvmf4j.target.internal.queue.DisconnectReason;
import io.nvmf4j.target.internal.sizing.QueueMemory;
import io.nvmf4j.target.internal.sizing.TransportBudget;
import io.nvmf4j.target.internal.spec.ListenerSpec;
import io.nvmf4j.target.internal.spec.TargetSpec;
import java.io.IOException;
import java.net.BindException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Adds, changes and removes listeners, one change at a time. The control reactor owns it. */
final class ListenerManager {
    private final Registry registry;
    private final TargetSpec target;
    private final ConnectHandler connectHandler;
    private final Map<TargetListener, ListenerAcceptor> acceptors = new HashMap<>();
    private final QueueMemory queueMemory;

    ListenerManager(Registry registry, TargetSpec target) {
        this.registry = registry;
        this.target = target;
        this.queueMemory = new QueueMemory(registry.sizing);
        this.connectHandler = new ConnectHandler(registry);
    }

    /**
     * Completes once the listener is listening, or has begun to wait for its address. A port that is taken when the target
     * starts is never waited for, since another target is probably running.
     */
    CompletableFuture<Void> add(ListenerSpec spec, boolean starting) throws IOException {
        Transport transport = registry.platform.transport(spec.endpoint().transport());
        TransportBudget budget =
                registry.budgets.computeIfAbsent(spec.endpoint().transport(), _ -> newBudget(transport));
        Reactor control = registry.controlGroup.reactor;
        TargetListener listener = new TargetListener(freeId(), spec, budget, control.clock());
        ListenerAcceptor acceptor = new ListenerAcceptor(listener, transport, registry, connectHandler);
        acceptors.put(listener, acceptor);
        registry.add(listener);
        return acceptor.listen()
                .exceptionallyComposeAsync(
                        failure -> {
                            if (spec.waits() && !(starting && isTaken(failure))) {
                                acceptor.waitAfter(failure);
                                return Futures.done();
                            }
                            unregister(listener);
                            return CompletableFuture.failedFuture(failure);
                        },
                        control);
    }

    CompletableFuture<PendingDrain> put(ListenerSpec spec) throws IOException {
        Optional<TargetListener> existing = find(spec.endpoint());
        return existing.isPresent()
                ? CompletableFuture.completedFuture(new PendingDrain(update(existing.get(), spec)))
                : add(spec, false).thenApply(_ -> PendingDrain.NONE);
    }

    /** The future completes once the controllers of the subsystems that the listener no longer offers have ended. */
    private CompletableFuture<Void> update(TargetListener listener, ListenerSpec wanted) {
        if (wanted.typeOfService() != listener.spec().typeOfService()
                || !Objects.equals(wanted.ackTimeout(), listener.spec().ackTimeout())) {
            throw new IllegalArgumentException("the type of service and the acknowledgement timeout of "
                    + listener.endpoint() + " cannot change: remove the listener first");
        }
        registry.subsystems().values().forEach(subsystem -> listener.requireHostList(subsystem.spec(), wanted));
        if (listener.update(wanted)) {
            onAnaChanged(listener);
        }
        registry.onChanged();
        List<Controller> dropped = registry.controllers(listener)
                .filter(controller -> !listener.offers(controller.subsystemNqn))
                .toList();
        dropped.forEach(
                controller -> controller.end(DisconnectReason.REMOVED, "its listener no longer offers the subsystem"));
        return Futures.all(dropped.stream().map(controller -> controller.ended));
    }

    void setAnaState(Endpoint endpoint, int group, int state) {
        TargetListener listener = require(endpoint);
        if (listener.setAnaState(group, state)) {
            onAnaChanged(listener);
        }
    }

    private void onAnaChanged(TargetListener listener) {
        registry.onChanged();
        registry.controllers(listener)
                .filter(controller -> !controller.subsystem.isDiscovery())
                .forEach(controller -> controller.events.raise(AsyncEvent.ANA_CHANGED));
    }

    CompletableFuture<Void> remove(Endpoint endpoint) {
        return close(List.of(require(endpoint)), "its listener was removed");
    }

    CompletableFuture<Void> closeAll(String reason) {
        return close(List.copyOf(registry.listeners()), reason);
    }

    private CompletableFuture<Void> close(List<TargetListener> listeners, String reason) {
        CompletableFuture<Void> closed = Futures.all(
                listeners.stream().map(listener -> unregister(listener).close(reason)));
        registry.onChanged();
        return closed;
    }

    private ListenerAcceptor unregister(TargetListener listener) {
        registry.remove(listener);
        return Objects.requireNonNull(acceptors.remove(listener));
    }

    private TargetListener require(Endpoint endpoint) {
        return find(endpoint)
                .orElseThrow(() -> new IllegalArgumentException(
                        endpoint + " is not one of the listeners " + registry.listenerUris()));
    }

    private Optional<TargetListener> find(Endpoint endpoint) {
        return registry.listeners().stream()
                .filter(listener -> listener.endpoint().equals(endpoint)
                        || listener.spec().endpoint().equals(endpoint))
                .findFirst();
    }

    private int freeId() {
        return IntStream.iterate(1, id -> id + 1)
                .filter(id -> registry.listeners().stream().noneMatch(listener -> listener.id() == id)
                        && target.listeners().stream().noneMatch(listener -> listener.portId() == id))
                .findFirst()
                .orElseThrow();
    }

    private static boolean isTaken(Throwable failure) {
        return Stream.iterate(failure, Objects::nonNull, Throwable::getCause).anyMatch(BindException.class::isInstance);
    }

    private TransportBudget newBudget(Transport transport) {
        if (transport.pinsMemory()) {
            Stream.concat(registry.pollGroups.stream(), Stream.of(registry.controlGroup))
                    .forEach(pollGroup -> pollGroup.reactor.execute(pollGroup.memory::reserveMainForRdma));
        }
        TargetCosts costs =
                transport.targetCosts(null, target.transport().rdma(null), registry.platform.lockedMemory());
        TransportBudget budget = new TransportBudget(
                queueMemory, transport.pinsMemory(), costs, target.maxQueues(), registry.controlGroup.reactor.clock());
        budget.logSizes();
        return budget;
    }
}
