package io.nvmf4j.target.engine;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.proto.Endpoint;
import io.nvmf4j.proto.TransportType;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.BindException;
import java.util.EnumMap;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Adds, changes and removes listeners, one change at a time. The control reactor owns it. */
final class Ports {
    private static final System.Logger LOG = System.getLogger(Ports.class.getPackageName());

    private final Registry registry;
    private final TargetSpec target;
    private final Connector connector;
    private final Map<TransportType, QueueBudget> budgets = new EnumMap<>(TransportType.class);

    Ports(Registry registry, TargetSpec target) {
        this.registry = registry;
        this.target = target;
        this.connector = new Connector(registry);
    }

    /** Completes once it listens, or has begun to wait. A port that is taken at the start means a second target. */
    CompletableFuture<Void> add(ListenerSpec spec, boolean starting) {
        Transport transport;
        try {
            transport = registry.platform.transport(spec.endpoint().transport());
        } catch (IOException e) {
            return CompletableFuture.failedFuture(e);
        }
        QueueBudget budget = budgets.computeIfAbsent(spec.endpoint().transport(), _ -> newBudget(transport));
        Port port = new Port(freeId(), spec, transport, budget, registry, connector);
        registry.ports.add(port);
        return port.listen()
                .exceptionallyComposeAsync(
                        failure -> {
                            if (spec.waits() && !(starting && isTaken(failure))) {
                                port.waitAfter(failure);
                                return Futures.done();
                            }
                            registry.ports.remove(port);
                            return CompletableFuture.failedFuture(failure);
                        },
                        port.control());
    }

    CompletableFuture<Drain> put(ListenerSpec spec) {
        Optional<Port> existing = find(spec.endpoint());
        return existing.isPresent()
                ? CompletableFuture.completedFuture(new Drain(existing.get().update(spec)))
                : add(spec, false).thenApply(_ -> Drain.NONE);
    }

    CompletableFuture<Void> remove(Endpoint endpoint) {
        Port port = require(endpoint);
        registry.ports.remove(port);
        CompletableFuture<Void> closed = port.close("its listener was removed");
        registry.onChanged();
        return closed;
    }

    Port require(Endpoint endpoint) {
        return find(endpoint)
                .orElseThrow(() -> new IllegalArgumentException(
                        endpoint + " is not one of the listeners " + registry.listenerUris()));
    }

    private Optional<Port> find(Endpoint endpoint) {
        return registry.ports.stream()
                .filter(port -> port.endpoint().equals(endpoint)
                        || port.spec().endpoint().equals(endpoint))
                .findFirst();
    }

    private int freeId() {
        return IntStream.iterate(1, id -> id + 1)
                .filter(id -> registry.ports.stream().noneMatch(port -> port.id() == id)
                        && target.listeners().stream().noneMatch(listener -> listener.portId() == id))
                .findFirst()
                .orElseThrow();
    }

    private static boolean isTaken(Throwable failure) {
        return Stream.iterate(failure, Objects::nonNull, Throwable::getCause).anyMatch(BindException.class::isInstance);
    }

    private QueueBudget newBudget(Transport transport) {
        if (transport.pinsMemory()) {
            Stream.concat(registry.lanes.stream(), Stream.of(registry.controlLane))
                    .forEach(lane -> lane.reactor.execute(lane.memory::reserveMainForRdma));
        }
        QueueBudget budget = registry.sizing.queues(transport, target.maxQueues());
        budget.shareMemoryWith(budgets.values());
        registry.sizing
                .reducedBy(transport, budget)
                .ifPresent(limit -> LOG.log(Level.INFO, "sized to " + limit + ": " + registry.sizing.describe(budget)));
        return budget;
    }
}
