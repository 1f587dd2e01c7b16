package io.nvmf4j.target.engine;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.proto.AsyncEvent;
import io.nvmf4j.proto.Endpoint;
import io.nvmf4j.proto.NvmeUri;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.TransportType;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A whole target behind calls that never block, so that a simulator can run it too. Thread-safe: changes run on the
 * control reactor, each after the one before has ended.
 */
public final class Engine {
    private static final System.Logger LOG = System.getLogger(Engine.class.getPackageName());
    private static final String STOPPING = "the target is stopping";

    private final Platform platform;
    private final TargetSpec spec;
    private final Registry registry;
    private final Reactor control;
    private final Subsystems subsystems;
    private final Connector connector;
    private final Map<TransportType, QueueBudget> budgets = new EnumMap<>(TransportType.class);

    /** Those of the first configuration that are not yet served, and whose backends {@link #close} must still close. */
    private final List<SubsystemSpec> notStarted;

    private CompletableFuture<?> lastChange = Futures.DONE;
    private @Nullable CompletableFuture<Void> closing;
    private volatile List<NvmeUri> listeners = List.of();
    private volatile List<NvmeUri> devices = List.of();

    private Engine(Platform platform, TargetSpec spec, Registry registry) {
        this.platform = platform;
        this.spec = spec;
        this.registry = registry;
        this.control = registry.controlLane.reactor;
        this.subsystems = new Subsystems(registry, spec.stateDirectory());
        this.connector = new Connector(registry);
        this.notStarted = new ArrayList<>(spec.subsystems());
    }

    /** Starts the reactors. If that fails it closes the backends; otherwise {@link #close} does. */
    public static Engine create(Platform platform, TargetSpec spec) throws IOException {
        List<Lane> lanes = new ArrayList<>();
        try {
            Conflicts.check(spec.subsystems());
            boolean pinned = false;
            for (Endpoint listener : spec.listeners()) {
                pinned |= platform.transport(listener.transport()).pinsMemory();
            }
            Sizing sizing = Sizing.fit(platform.lockedMemory(), pinned, spec.reactors());
            Region adminPool = Region.allocate(sizing.adminPoolBytes());
            lanes.add(new Lane(Lane.CONTROL, platform.startControlReactor("nvmf4j-target-control"), adminPool));
            for (int i = 0; i < spec.reactors(); i++) {
                Region pool = Region.allocate(sizing.poolBytes());
                lanes.add(new Lane(i, platform.startDataReactor("nvmf4j-target-" + i), pool));
            }
            return new Engine(
                    platform,
                    spec,
                    new Registry(platform, sizing, lanes.getFirst(), List.copyOf(lanes.subList(1, lanes.size()))));
        } catch (IOException | RuntimeException e) {
            lanes.forEach(Engine::stop);
            closeBackends(spec.subsystems());
            throw e;
        }
    }

    /** Listens only once the subsystems exist: a host that is refused one while it reconnects gives it up for good. */
    public CompletableFuture<Void> start() {
        return change(() -> {
            CompletableFuture<Void> steps = Futures.DONE;
            for (SubsystemSpec subsystem : spec.subsystems()) {
                steps = steps.thenComposeAsync(_ -> subsystems.put(subsystem), control)
                        .thenRunAsync(notStarted::removeFirst, control);
            }
            for (Endpoint endpoint : spec.listeners()) {
                steps = steps.thenCompose(
                                _ -> Futures.call(platform.blocking(), () -> platform.resolve(endpoint.host())))
                        .thenComposeAsync(address -> listen(endpoint, address), control);
            }
            return steps;
        });
    }

    private CompletableFuture<Void> listen(Endpoint endpoint, InetAddress address) {
        Transport transport;
        try {
            transport = platform.transport(endpoint.transport());
        } catch (IOException e) {
            return CompletableFuture.failedFuture(e);
        }
        QueueBudget budget = budgets.computeIfAbsent(endpoint.transport(), _ -> newBudget(transport));
        Port port = new Port(registry.ports.size() + 1, endpoint, address, transport, budget, registry, connector);
        registry.subsystems.values().forEach(subsystem -> requireHosts(subsystem.spec(), port));
        registry.ports.add(port);
        return port.listen().thenRunAsync(registry::onChanged, control);
    }

    private QueueBudget newBudget(Transport transport) {
        QueueBudget budget = registry.sizing.queues(transport, spec.maxQueues());
        if (transport.pinsMemory() && registry.sizing.isReduced()) {
            LOG.log(
                    Level.INFO,
                    "sized to the memlock limit of "
                            + Text.bytes(platform.lockedMemory().limitBytes()) + ": "
                            + registry.sizing.describe(budget));
        }
        return budget;
    }

    private static void requireHosts(SubsystemSpec subsystem, Port port) {
        if (subsystem.access() == SubsystemSpec.Access.LOOPBACK && !port.isLoopback()) {
            throw new IllegalArgumentException(port.endpoint() + " is not on loopback, so " + subsystem.nqn()
                    + " must say who may connect: allow its hosts by NQN, or allow any host");
        }
    }

    public List<NvmeUri> listeners() {
        return listeners;
    }

    public List<NvmeUri> devices() {
        return devices;
    }

    public CompletableFuture<Void> putSubsystem(SubsystemSpec subsystem) {
        return change(() -> {
            registry.ports.forEach(port -> requireHosts(subsystem, port));
            return subsystems.put(subsystem);
        });
    }

    public CompletableFuture<Void> removeSubsystem(String nqn) {
        return change(() -> subsystems.remove(nqn, "its subsystem was removed"));
    }

    public CompletableFuture<Void> setAnaState(Endpoint listener, int group, int state) {
        return change(() -> {
            Port port = registry.ports.stream()
                    .filter(candidate -> candidate.endpoint().equals(listener))
                    .findFirst()
                    .orElseThrow(
                            () -> new IllegalArgumentException(listener + " is not one of the listeners " + listeners));
            if (port.anaState(group) != state) {
                port.setAnaState(group, state);
                registry.onChanged();
                registry.controllers()
                        .filter(controller -> controller.port == port && !controller.subsystem.isDiscovery())
                        .forEach(controller -> controller.events.raise(AsyncEvent.ANA_CHANGED));
            }
            return Futures.DONE;
        });
    }

    /** The pages of the I/O pools that are in use, for checks that nothing leaked. */
    public CompletableFuture<Integer> heldPages() {
        return registry.lanes.stream()
                .map(lane -> Futures.call(lane.reactor, lane.pool::heldPages))
                .reduce(CompletableFuture.completedFuture(0), (sum, next) -> sum.thenCombine(next, Integer::sum));
    }

    public synchronized CompletableFuture<Void> close() {
        if (closing == null) {
            CompletableFuture<Void> stopped = change(() -> Futures.all(
                            registry.ports.stream().map(port -> port.close(STOPPING)))
                    .thenComposeAsync(
                            _ -> {
                                registry.ports.clear();
                                return Futures.all(Stream.concat(
                                        List.copyOf(registry.subsystems.keySet()).stream()
                                                .map(nqn -> subsystems.remove(nqn, STOPPING)),
                                        Stream.of(Futures.run(platform.blocking(), () -> closeBackends(notStarted)))));
                            },
                            control));
            closing = stopped.whenComplete((_, _) -> {
                registry.lanes.forEach(Engine::stop);
                stop(registry.controlLane);
            });
        }
        return closing;
    }

    private synchronized CompletableFuture<Void> change(Supplier<CompletableFuture<Void>> action) {
        if (closing != null) {
            return CompletableFuture.failedFuture(new IllegalStateException("the target is closed"));
        }
        CompletableFuture<Void> done = lastChange
                .handle((_, _) -> true)
                .thenComposeAsync(_ -> action.get(), control)
                .whenCompleteAsync((_, _) -> publishAddresses(), control);
        lastChange = done;
        return done;
    }

    private void publishAddresses() {
        List<NvmeUri> all = new ArrayList<>();
        for (Port port : registry.ports) {
            for (ServedSubsystem subsystem : registry.subsystems.values()) {
                List<NamespaceSpec> namespaces = subsystem.spec().namespaces();
                namespaces.forEach(namespace -> all.add(new NvmeUri(
                        port.endpoint(), subsystem.spec().nqn(), namespaces.size() == 1 ? 0 : namespace.nsid())));
            }
        }
        listeners = registry.ports.stream()
                .map(port -> new NvmeUri(port.endpoint(), null, 0))
                .toList();
        devices = List.copyOf(all);
    }

    private static void stop(Lane lane) {
        lane.reactor.execute(lane.pool.region::free);
        lane.reactor.stop();
    }

    /** For backends that were never served, and so have nothing to flush. */
    private static void closeBackends(List<SubsystemSpec> specs) {
        specs.stream()
                .flatMap(subsystem -> subsystem.namespaces().stream())
                .map(NamespaceSpec::backend)
                .distinct()
                .forEach(backend -> {
                    try {
                        backend.close();
                    } catch (IOException e) {
                        LOG.log(Level.WARNING, "cannot close " + backend + ": " + e.getMessage());
                    }
                });
    }
}
