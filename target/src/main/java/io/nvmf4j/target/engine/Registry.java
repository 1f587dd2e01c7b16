package io.nvmf4j.target.engine;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.proto.AsyncEvent;
import io.nvmf4j.proto.Nqn;
import io.nvmf4j.proto.NvmeUri;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What a target consists of at this moment. The control reactor owns it. */
final class Registry {
    final Platform platform;
    final Sizing sizing;
    final Lane controlLane;
    final List<Lane> lanes;

    /** Names this run of the target. */
    final long instance;

    /** Anyone may have a discovery controller, so together they get no more of the admin pool than a namespace would. */
    final BufferPool.Share discoveryShare = new BufferPool.Share();

    final Visitors visitors = new Visitors();
    final List<Port> ports = new ArrayList<>();
    final Map<String, ServedSubsystem> subsystems = new LinkedHashMap<>();

    /** Every controller with a command that may still run, those of removed subsystems too. */
    private final Set<Controller> controllers = new LinkedHashSet<>();

    private final ServedSubsystem discovery;
    private long generation;
    private volatile List<NvmeUri> listenerUris = List.of();
    private volatile List<NvmeUri> deviceUris = List.of();

    Registry(Platform platform, Sizing sizing, Lane controlLane, List<Lane> lanes) {
        this.platform = platform;
        this.sizing = sizing;
        this.controlLane = controlLane;
        this.lanes = lanes;
        this.instance = platform.random().nextLong();
        this.discovery = ServedSubsystem.discovery(
                Long.toHexString(platform.random().nextLong()), SubsystemState.inMemory(this));
    }

    @Nullable
    ServedSubsystem find(String nqn) {
        return nqn.equals(Nqn.DISCOVERY) ? discovery : subsystems.get(nqn);
    }

    void add(Controller controller) {
        controllers.add(controller);
        Futures.always(controller.ended, Runnable::run, () -> controllers.remove(controller));
    }

    Stream<Controller> controllers() {
        return List.copyOf(controllers).stream();
    }

    Stream<ServedNamespace> namespaces() {
        return subsystems.values().stream().flatMap(subsystem -> subsystem.namespaces().stream());
    }

    /** From any thread. */
    List<NvmeUri> listenerUris() {
        return listenerUris;
    }

    /** From any thread. */
    List<NvmeUri> deviceUris() {
        return deviceUris;
    }

    /** Grows with every change. */
    long generation() {
        return generation;
    }

    /** Notes a change, and tells each discovery controller whose log it altered. */
    void onChanged() {
        generation++;
        publishAddresses();
        for (Controller controller : discovery.controllers()) {
            if (controller.adminQueue.logs.refreshDiscovery(controller)) {
                controller.events.raise(AsyncEvent.DISCOVERY_CHANGED);
            }
        }
    }

    private void publishAddresses() {
        List<NvmeUri> all = new ArrayList<>();
        for (Port port : ports) {
            for (ServedSubsystem subsystem : subsystems.values()) {
                String nqn = subsystem.spec().nqn();
                List<NamespaceSpec> namespaces = subsystem.spec().namespaces();
                if (port.isListening() && port.offers(nqn)) {
                    namespaces.forEach(namespace -> all.add(new NvmeUri(port.endpoint(), nqn, namespace.nsid())));
                }
            }
        }
        listenerUris = ports.stream()
                .map(port -> new NvmeUri(port.endpoint(), null, 0))
                .toList();
        deviceUris = List.copyOf(all);
    }
}
