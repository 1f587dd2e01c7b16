package io.nvmf4j.target.internal.engine;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.machine.CpuPlacement;
import io.nvmf4j.core.memory.MemoryLimits;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.NvmeUri;
import io.nvmf4j.target.internal.controller.Registry;
import io.nvmf4j.target.internal.nvm.TargetNamespace;
import io.nvmf4j.target.internal.queue.PollGroup;
import io.nvmf4j.target.internal.sizing.ReactorPlan;
import io.nvmf4j.target.internal.sizing.TargetSizing;
import io.nvmf4j.target.internal.spec.ListenerSpec;
import io.nvmf4j.target.internal.spec.NamespaceSpec;
import io.nvmf4j.target.internal.spec.SubsystemSpec;
import io.nvmf4j.target.internal.spec.TargetSpec;
import io.nvmf4j.target.internal.state.StateFiles;
import io.nvmf4j.target.internal.stats.BackendStats;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Deque;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiFunction;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A whole target. None of its methods blocks, so the simulator can run it too. Thread-safe: changes run on the control
 * reactor, each after the one before has been applied.
 */
public final class TargetEngine {
    private static final System.Logger LOG = System.getLogger(TargetEngine.class.getPackageName());
    private static final String STOPPING = "the target is stopping";

    private final TargetSpec spec;
    private final Registry registry;
    private final Reactor control;
    private final SubsystemManager subsystems;
    private final ListenerManager listeners;
    private final Timer storageTimer;
    private final StorageMonitor storageMonitor;

    /** The controllers and namespaces that earlier changes removed, until they have drained and closed. */
    private final Set<PendingDrain> draining = new LinkedHashSet<>();

    /** The subsystems of the first configuration that are not served yet. {@link #close} must close their backends. */
    private final Deque<SubsystemSpec> notStarted;

    private CompletableFuture<?> lastChange = Futures.done();
    private @Nullable CompletableFuture<Void> closing;

    private TargetEngine(TargetSpec spec, Registry registry) {
        this.spec = spec;
        this.registry = registry;
        this.control = registry.controlGroup.reactor;
        this.subsystems = new SubsystemManager(registry, spec);
        this.listeners = new ListenerManager(registry, spec);
        this.storageTimer = control.timer(this::monitorStorage);
        this.storageMonitor = new StorageMonitor(registry.platform.blocking(), subsystems.replacedStorage);
        this.notStarted = new ArrayDeque<>(spec.subsystems());
    }

    /** Starts the reactors. If that fails it closes the backends; otherwise {@link #close} does. */
    public static TargetEngine create(Platform platform, TargetSpec spec) throws IOException {
        List<PollGroup> pollGroups = new ArrayList<>();
        try {
            ConfigConflicts.checkAll(spec.subsystems());
            ReactorPlan.Sizer sizer = sizer(platform, spec);
            List<CpuPlacement> placements = ReactorPlan.of(spec.reactors(), platform.cpus(), sizer);
            TargetSizing sizing = sizer.fit(placements.size());
            Region adminPool = Region.allocate(sizing.adminPoolBytes());
            Reactor control = platform.startControlReactor("nvmf4j-target-control");
            pollGroups.add(new PollGroup(PollGroup.CONTROL, control, adminPool, sizing.adminSpareBytes()));
            for (int i = 0; i < placements.size(); i++) {
                pollGroups.add(startPollGroup(platform, i, placements.get(i), sizing));
            }
            List<PollGroup> ioGroups = List.copyOf(pollGroups.subList(1, pollGroups.size()));
            return new TargetEngine(spec, new Registry(platform, sizing, pollGroups.getFirst(), ioGroups));
        } catch (IOException | RuntimeException e) {
            pollGroups.forEach(TargetEngine::stop);
            closeBackends(spec.subsystems());
            throw e;
        }
    }

    private static ReactorPlan.Sizer sizer(Platform platform, TargetSpec spec) throws IOException {
        int devices = rdmaDevices(platform, spec.listeners());
        MemoryLimits limits = platform.memory();
        return reactors -> TargetSizing.fit(
                platform.lockedMemory(), limits, devices, reactors, spec.maxTransferBytes(), spec.transport());
    }

    /** The pools are pinned again on each device, so they are sized for all that the listeners can use. */
    private static int rdmaDevices(Platform platform, List<ListenerSpec> listeners) throws IOException {
        List<String> hosts = new ArrayList<>();
        Transport rdma = null;
        for (ListenerSpec listener : listeners) {
            Transport transport = platform.transport(listener.endpoint().transport());
            if (transport.pinsMemory()) {
                rdma = transport;
                hosts.add(listener.endpoint().host());
            }
        }
        int most = TargetSizing.devicesOf(hosts, Integer.MAX_VALUE);
        if (rdma == null || most == 1) {
            return most;
        }
        try {
            return TargetSizing.devicesOf(hosts, rdma.adapters().size());
        } catch (IOException _) {
            return TargetSizing.devicesOf(hosts, 0); // The listeners report why RDMA does not work.
        }
    }

    private static PollGroup startPollGroup(Platform platform, int index, CpuPlacement placement, TargetSizing sizing)
            throws IOException {
        Region pool = Region.allocate(sizing.poolBytes(), placement.node());
        try {
            Reactor reactor = platform.startDataReactor("nvmf4j-target-" + index, placement);
            return new PollGroup(index, reactor, pool, sizing.spareBytes());
        } catch (IOException | RuntimeException e) {
            pool.free();
            throw e;
        }
    }

    /** Adds the subsystems before the listeners, since a reconnecting host that is refused a subsystem stops retrying. */
    public ConfigChange start() {
        return change(() -> {
            monitorStorage();
            Path stateDirectory = spec.stateDirectory();
            if (stateDirectory != null) {
                registry.platform.blocking().execute(() -> StateFiles.removeAbandonedDrafts(stateDirectory));
            }
            CompletableFuture<Void> steps = Futures.done();
            for (SubsystemSpec subsystem : spec.subsystems()) {
                steps = steps.thenComposeAsync(_ -> subsystems.put(subsystem), control)
                        .thenRunAsync(notStarted::removeFirst, control);
            }
            for (ListenerSpec listener : spec.listeners()) {
                steps = steps.thenComposeAsync(_ -> Futures.attempt(() -> listeners.add(listener, true)), control);
            }
            return steps.thenApply(_ -> PendingDrain.NONE);
        });
    }

    private void monitorStorage() {
        registry.namespaces().forEach(namespace -> namespace.stats.logChange(namespace.toString(), control.nowNanos()));
        storageTimer.start(BackendStats.HUNG_AFTER);
        storageMonitor.startRound(registry.namespaces());
    }

    public List<NvmeUri> listeners() {
        return registry.listenerUris();
    }

    public List<NvmeUri> devices() {
        return registry.deviceUris();
    }

    /** Runs a reader on the control reactor. It gets the registry, and the namespaces that are still closing. */
    public synchronized <T> CompletableFuture<T> inspect(BiFunction<Registry, List<TargetNamespace>, T> reader) {
        return closing != null ? closed() : Futures.call(control, () -> reader.apply(registry, subsystems.closing()));
    }

    public ConfigChange putSubsystem(SubsystemSpec subsystem) {
        return change(() -> {
            registry.listeners().forEach(listener -> listener.requireHostList(subsystem, listener.spec()));
            return subsystems.put(subsystem);
        });
    }

    public ConfigChange removeSubsystem(String nqn) {
        return changeAtOnce(() -> subsystems.remove(nqn, "its subsystem was removed"));
    }

    public ConfigChange putListener(ListenerSpec listener) {
        return change(() -> listeners.put(listener));
    }

    public ConfigChange removeListener(Endpoint listener) {
        return changeAtOnce(() -> listeners.remove(listener));
    }

    public ConfigChange setAnaState(Endpoint listener, int group, int state) {
        return changeAtOnce(() -> {
            listeners.setAnaState(listener, group, state);
            return Futures.done();
        });
    }

    /** The pages of the I/O pools that are in use, for checks that nothing leaked. */
    public CompletableFuture<Integer> heldPages() {
        return registry.pollGroups.stream()
                .map(pollGroup -> Futures.call(pollGroup.reactor, pollGroup.memory::heldPages))
                .reduce(CompletableFuture.completedFuture(0), (sum, next) -> sum.thenCombine(next, Integer::sum));
    }

    /** Closes all subsystems in parallel, so that storage that hangs does not keep other storage from being flushed. */
    public synchronized CompletableFuture<Void> close() {
        if (closing == null) {
            var _ = change(() -> subsystems.shared.handOver().thenApply(_ -> PendingDrain.NONE));
            CompletableFuture<Void> stopped = changeAtOnce(() -> {
                storageTimer.cancel();
                List<CompletableFuture<Void>> waits = new ArrayList<>();
                draining.forEach(drain -> waits.add(drain.done()));
                waits.add(listeners.closeAll(STOPPING));
                List.copyOf(registry.subsystems().keySet()).forEach(nqn -> waits.add(subsystems.remove(nqn, STOPPING)));
                waits.add(Futures.run(registry.platform.blocking(), () -> closeBackends(notStarted)));
                return Futures.all(waits);
            });
            closing = stopped.whenComplete((_, _) -> {
                registry.pollGroups.forEach(TargetEngine::stop);
                stop(registry.controlGroup);
            });
        }
        return closing;
    }

    /** Queues a change that is applied when the action returns. The action's future completes once it has drained. */
    private ConfigChange changeAtOnce(Supplier<CompletableFuture<Void>> action) {
        return change(() -> CompletableFuture.completedFuture(new PendingDrain(action.get())));
    }

    private synchronized ConfigChange change(Callable<CompletableFuture<PendingDrain>> action) {
        if (closing != null) {
            return new ConfigChange(closed());
        }
        ConfigChange change = new ConfigChange(Futures.ended(lastChange)
                .thenComposeAsync(_ -> Futures.attempt(action), control)
                .thenComposeAsync(this::awaitPollGroups, control));
        lastChange = change.applied();
        return change;
    }

    /** Waits for the poll groups to see a change, and remembers what it has left to drain. */
    private CompletableFuture<PendingDrain> awaitPollGroups(PendingDrain drain) {
        if (!drain.done().isDone()) {
            draining.add(drain);
            Futures.always(Futures.ended(drain.done()), control, () -> draining.remove(drain));
        }
        return registry.pollGroupBarrier().thenApply(_ -> drain);
    }

    private static <T> CompletableFuture<T> closed() {
        return CompletableFuture.failedFuture(new IllegalStateException("the target is closed"));
    }

    private static void stop(PollGroup pollGroup) {
        pollGroup.reactor.execute(pollGroup.memory::free);
        pollGroup.reactor.stop();
    }

    /** Closes backends that were never served, and so have nothing to flush. */
    public static void closeBackends(Collection<SubsystemSpec> specs) {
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
