package io.nvmf4j.target.engine;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.proto.Endpoint;
import io.nvmf4j.proto.NvmeUri;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A whole target behind calls that never block, so that a simulator can run it too. Thread-safe: changes run on the
 * control reactor, each after the one before is in force.
 */
public final class Engine {
    private static final System.Logger LOG = System.getLogger(Engine.class.getPackageName());
    private static final String STOPPING = "the target is stopping";

    private final Platform platform;
    private final TargetSpec spec;
    private final Registry registry;
    private final Reactor control;
    private final Subsystems subsystems;
    private final Ports ports;
    private final Timer watchdog;
    private final StorageWatch storageWatch;

    /** What earlier changes displaced, until it has drained and closed. */
    private final Set<Drain> draining = new LinkedHashSet<>();

    /** Those of the first configuration that are not yet served, and whose backends {@link #close} must still close. */
    private final List<SubsystemSpec> notStarted;

    private CompletableFuture<?> lastChange = Futures.done();
    private @Nullable CompletableFuture<Void> closing;

    private Engine(Platform platform, TargetSpec spec, Registry registry) {
        this.platform = platform;
        this.spec = spec;
        this.registry = registry;
        this.control = registry.controlLane.reactor;
        this.subsystems = new Subsystems(registry, spec);
        this.ports = new Ports(registry, spec);
        this.watchdog = control.timer(this::watchStorage);
        this.storageWatch = new StorageWatch(platform.blocking(), subsystems.replacedStorage);
        this.notStarted = new ArrayList<>(spec.subsystems());
    }

    /** Starts the reactors. If that fails it closes the backends; otherwise {@link #close} does. */
    public static Engine create(Platform platform, TargetSpec spec) throws IOException {
        List<Lane> lanes = new ArrayList<>();
        try {
            Conflicts.check(spec.subsystems());
            boolean pinned = false;
            for (ListenerSpec listener : spec.listeners()) {
                pinned |= platform.transport(listener.endpoint().transport()).pinsMemory();
            }
            Sizing sizing = Sizing.fit(
                    platform.lockedMemory(), platform.memory(), pinned, spec.reactors(), spec.maxTransferBytes());
            Region adminPool = Region.allocate(sizing.adminPoolBytes());
            lanes.add(new Lane(
                    Lane.CONTROL,
                    platform.startControlReactor("nvmf4j-target-control"),
                    adminPool,
                    sizing.adminSpareBytes()));
            for (int i = 0; i < spec.reactors(); i++) {
                Region pool = Region.allocate(sizing.poolBytes());
                lanes.add(new Lane(i, platform.startDataReactor("nvmf4j-target-" + i), pool, sizing.spareBytes()));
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
    public Change start() {
        return change(() -> {
            watchStorage();
            CompletableFuture<Void> steps = Futures.done();
            for (SubsystemSpec subsystem : spec.subsystems()) {
                steps = steps.thenComposeAsync(_ -> subsystems.put(subsystem), control)
                        .thenRunAsync(notStarted::removeFirst, control);
            }
            for (ListenerSpec listener : spec.listeners()) {
                steps = steps.thenComposeAsync(_ -> ports.add(listener, true), control);
            }
            return steps.thenApply(_ -> Drain.NONE);
        });
    }

    private void watchStorage() {
        registry.namespaces().forEach(namespace -> namespace.usage.logChange(namespace, control.nowNanos()));
        watchdog.start(Usage.HUNG_AFTER);
        storageWatch.startRound(registry.namespaces());
    }

    public List<NvmeUri> listeners() {
        return registry.listenerUris();
    }

    public List<NvmeUri> devices() {
        return registry.deviceUris();
    }

    public synchronized CompletableFuture<Snapshot> status() {
        return closing != null ? closed() : Futures.call(control, () -> Snapshot.take(registry, subsystems.closing()));
    }

    public Change putSubsystem(SubsystemSpec subsystem) {
        return change(() -> {
            registry.ports.forEach(port -> port.requireHosts(subsystem, port.spec()));
            return subsystems.put(subsystem);
        });
    }

    public Change removeSubsystem(String nqn) {
        return changeAtOnce(() -> subsystems.remove(nqn, "its subsystem was removed"));
    }

    public Change putListener(ListenerSpec listener) {
        return change(() -> ports.put(listener));
    }

    public Change removeListener(Endpoint listener) {
        return changeAtOnce(() -> ports.remove(listener));
    }

    public Change setAnaState(Endpoint listener, int group, int state) {
        return changeAtOnce(() -> {
            ports.require(listener).setAnaState(group, state);
            return Futures.done();
        });
    }

    /** The pages of the I/O pools that are in use, for checks that nothing leaked. */
    public CompletableFuture<Integer> heldPages() {
        return registry.lanes.stream()
                .map(lane -> Futures.call(lane.reactor, lane.memory::heldPages))
                .reduce(CompletableFuture.completedFuture(0), (sum, next) -> sum.thenCombine(next, Integer::sum));
    }

    /** Subsystems do not wait for each other, so that hung storage keeps no other from being flushed. */
    public synchronized CompletableFuture<Void> close() {
        if (closing == null) {
            var _ = change(() -> subsystems.shared.handOver().thenApply(_ -> Drain.NONE));
            CompletableFuture<Void> stopped = changeAtOnce(() -> {
                watchdog.cancel();
                List<CompletableFuture<Void>> waits = new ArrayList<>();
                draining.forEach(drain -> waits.add(drain.done()));
                registry.ports.forEach(port -> waits.add(port.close(STOPPING)));
                registry.ports.clear();
                registry.onChanged();
                List.copyOf(registry.subsystems.keySet()).forEach(nqn -> waits.add(subsystems.remove(nqn, STOPPING)));
                waits.add(Futures.run(platform.blocking(), () -> closeBackends(notStarted)));
                return Futures.all(waits.stream());
            });
            closing = stopped.whenComplete((_, _) -> {
                registry.lanes.forEach(Engine::stop);
                stop(registry.controlLane);
            });
        }
        return closing;
    }

    /** For a change that is in force when the action returns. */
    private Change changeAtOnce(Supplier<CompletableFuture<Void>> action) {
        return change(() -> CompletableFuture.completedFuture(new Drain(action.get())));
    }

    private synchronized Change change(Supplier<CompletableFuture<Drain>> action) {
        if (closing != null) {
            return new Change(closed());
        }
        Change change = new Change(lastChange
                .handle((_, _) -> true)
                .thenComposeAsync(_ -> action.get(), control)
                .thenComposeAsync(this::onSwitched, control));
        lastChange = change.inForce();
        return change;
    }

    /** A lane runs its tasks in order, so once each has run one more, the queues that were told to end have stopped. */
    private CompletableFuture<Drain> onSwitched(Drain drain) {
        if (!drain.done().isDone()) {
            draining.add(drain);
            Futures.always(drain.done().exceptionally(_ -> null), control, () -> draining.remove(drain));
        }
        return Futures.all(registry.lanes.stream().map(lane -> Futures.run(lane.reactor, () -> {})))
                .thenApply(_ -> drain);
    }

    private static <T> CompletableFuture<T> closed() {
        return CompletableFuture.failedFuture(new IllegalStateException("the target is closed"));
    }

    private static void stop(Lane lane) {
        lane.reactor.execute(lane.memory::free);
        lane.reactor.stop();
    }

    /** For backends that were never served, and so have nothing to flush. */
    public static void closeBackends(List<SubsystemSpec> specs) {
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
