package io.nvmf4j.target.internal.controller;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.admin.AsyncEvent;
import io.nvmf4j.proto.fabrics.ConnectData;
import io.nvmf4j.proto.fabrics.DiscoveryLog;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.Fabrics;
import io.nvmf4j.proto.fabrics.Nqn;
import io.nvmf4j.proto.fabrics.NvmeUri;
import io.nvmf4j.proto.fabrics.TransportType;
import io.nvmf4j.target.internal.nvm.TargetNamespace;
import io.nvmf4j.target.internal.queue.BufferPool;
import io.nvmf4j.target.internal.queue.PollGroup;
import io.nvmf4j.target.internal.queue.QueuePair;
import io.nvmf4j.target.internal.sizing.TargetSizing;
import io.nvmf4j.target.internal.sizing.TransportBudget;
import io.nvmf4j.target.internal.spec.ListenerSpec;
import io.nvmf4j.target.internal.spec.SubsystemSpec;
import io.nvmf4j.target.internal.state.SubsystemState;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A target's listeners, subsystems and controllers, and their shared resources. The control reactor owns it. */
public final class Registry {
    /** A listener as it was at the last change, for other threads to read. */
    private record PublishedListener(Endpoint endpoint, ListenerSpec spec, boolean isListening) {}

    public final Platform platform;
    public final TargetSizing sizing;
    public final PollGroup controlGroup;
    public final List<PollGroup> pollGroups;

    /** A random number that identifies this run of the target. */
    public final long instance;

    /** Anyone may create a discovery controller, so all of them together get only one share of the admin buffers. */
    public final BufferPool.Share discoveryShare = new BufferPool.Share();

    public final HostHistory hostHistory = new HostHistory();

    /** The budgets of each transport that has had a listener. */
    public final Map<TransportType, TransportBudget> budgets = new EnumMap<>(TransportType.class);

    private final List<TargetListener> listeners = new ArrayList<>();
    private final Map<String, TargetSubsystem> subsystems = new LinkedHashMap<>();

    /** Every controller with a command that may still run, those of removed subsystems too. */
    private final Set<Controller> controllers = new LinkedHashSet<>();

    private final TargetSubsystem discovery;
    private long generation;
    private long lastControllerSerial;
    private volatile List<PublishedListener> publishedListeners = List.of();

    /** The subsystems, for {@link #deviceUris} on other threads. */
    private final Map<String, SubsystemSpec> publishedSpecs = Collections.synchronizedMap(new LinkedHashMap<>());

    public Registry(Platform platform, TargetSizing sizing, PollGroup controlGroup, List<PollGroup> pollGroups) {
        this.platform = platform;
        this.sizing = sizing;
        this.controlGroup = controlGroup;
        this.pollGroups = pollGroups;
        this.instance = platform.random().nextLong();
        this.discovery = TargetSubsystem.discovery(
                Long.toHexString(platform.random().nextLong()),
                SubsystemState.inMemory(controlGroup.reactor, platform.blocking()));
    }

    /** A read-only view. */
    public List<TargetListener> listeners() {
        return Collections.unmodifiableList(listeners);
    }

    /** A read-only view by NQN, without the discovery subsystem. */
    public Map<String, TargetSubsystem> subsystems() {
        return Collections.unmodifiableMap(subsystems);
    }

    public void add(TargetListener listener) {
        listeners.add(listener);
    }

    public void remove(TargetListener listener) {
        listeners.remove(listener);
    }

    public void put(TargetSubsystem subsystem) {
        subsystems.put(subsystem.spec().nqn(), subsystem);
        publishedSpecs.put(subsystem.spec().nqn(), subsystem.spec());
    }

    public @Nullable TargetSubsystem removeSubsystem(String nqn) {
        publishedSpecs.remove(nqn);
        return subsystems.remove(nqn);
    }

    /** Finds the discovery subsystem too. */
    public @Nullable TargetSubsystem findSubsystem(String nqn) {
        return nqn.equals(Nqn.DISCOVERY) ? discovery : subsystems.get(nqn);
    }

    /** Creates and starts the controller that an admin queue's Connect asked for. */
    public Controller addController(
            TargetSubsystem subsystem,
            int id,
            Command connect,
            ConnectData data,
            QueuePair<?> queue,
            TargetListener listener) {
        Controller controller =
                new Controller(subsystem, id, ++lastControllerSerial, data, queue, listener, pollGroups, hostHistory);
        controllers.add(controller);
        Futures.always(controller.ended, Runnable::run, () -> controllers.remove(controller));
        controller.start(Fabrics.keepAliveMillis(connect));
        if (subsystem.isDiscovery()) {
            discoveryLog(controller);
        }
        return controller;
    }

    public Stream<Controller> controllers() {
        return List.copyOf(controllers).stream();
    }

    public Stream<Controller> controllers(TargetListener listener) {
        return controllers().filter(controller -> controller.listener == listener);
    }

    /** The controller's discovery log as it is now. Its generation counter changes only when its entries do. */
    public DiscoveryLog discoveryLog(Controller controller) {
        List<DiscoveryLog.Entry> entries = DiscoveryEntries.entriesFor(controller, this);
        if (controller.discoveryLog == null
                || !controller.discoveryLog.entries().equals(entries)) {
            controller.discoveryLog = new DiscoveryLog(generation, entries);
        }
        return controller.discoveryLog;
    }

    public Stream<TargetNamespace> namespaces() {
        return subsystems.values().stream().flatMap(subsystem -> subsystem.namespaces().stream());
    }

    /** From any thread. */
    public List<NvmeUri> listenerUris() {
        return publishedListeners.stream()
                .map(listener -> new NvmeUri(listener.endpoint, null, 0))
                .toList();
    }

    /** From any thread. */
    public List<NvmeUri> deviceUris() {
        List<SubsystemSpec> specs = List.copyOf(publishedSpecs.values());
        return publishedListeners.stream()
                .filter(PublishedListener::isListening)
                .flatMap(listener -> specs.stream()
                        .filter(spec -> listener.spec.offers(spec.nqn()))
                        .flatMap(spec -> spec.namespaces().stream()
                                .map(namespace -> new NvmeUri(listener.endpoint, spec.nqn(), namespace.nsid()))))
                .toList();
    }

    /** Completes once every I/O poll group has run the tasks that were sent to it before. Any thread may call it. */
    public CompletableFuture<Void> pollGroupBarrier() {
        return Futures.all(pollGroups.stream().map(pollGroup -> Futures.run(pollGroup.reactor, () -> {})));
    }

    /** Grows with every change. */
    public long generation() {
        return generation;
    }

    /** Call it after each change. It sends an event to each discovery controller whose log has changed. */
    public void onChanged() {
        generation++;
        publishedListeners = listeners.stream()
                .map(listener -> new PublishedListener(listener.endpoint(), listener.spec(), listener.isListening()))
                .toList();
        for (Controller controller : discovery.controllers()) {
            DiscoveryLog before = controller.discoveryLog;
            if (!discoveryLog(controller).equals(before)) {
                controller.events.raise(AsyncEvent.DISCOVERY_CHANGED);
            }
        }
    }
}
