package io.nvmf4j.target.internal.engine;

import io.nvmf4j.backends.channel.SharedStorage;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.proto.admin.AsyncEvent;
import io.nvmf4j.proto.fabrics.DiscoveryLog;
import io.nvmf4j.target.internal.controller.Registry;
import io.nvmf4j.target.internal.controller.TargetListener;
import io.nvmf4j.target.internal.controller.TargetSubsystem;
import io.nvmf4j.target.internal.nvm.NvmQueuePair;
import io.nvmf4j.target.internal.nvm.TargetNamespace;
import io.nvmf4j.target.internal.queue.DisconnectReason;
import io.nvmf4j.target.internal.spec.DerivedIds;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Looks after the namespaces whose storage other targets serve too, such as Ceph images. It turns what the storage reports
 * into asynchronous events for hosts, and exchanges {@link PeerAnnouncement}s through it. The control reactor owns it.
 */
final class SharedNamespaces {
    private static final System.Logger LOG = System.getLogger(SharedNamespaces.class.getPackageName());
    private static final Duration EXCHANGE_PERIOD = Duration.ofSeconds(1);

    /** Time for hosts to get their last responses and stop sending, so that no write is in flight when they are disconnected. */
    private static final Duration LINGER = Duration.ofMillis(300);

    private final Registry registry;
    private final Reactor control;
    private final Timer timer;
    private final Map<TargetNamespace, Watch> watches = new LinkedHashMap<>();
    private Set<String> warnings = Set.of();

    SharedNamespaces(Registry registry) {
        this.registry = registry;
        this.control = registry.controlGroup.reactor;
        this.timer = control.timer(this::exchange);
    }

    void add(TargetSubsystem subsystem, TargetNamespace namespace) {
        SharedStorage storage = namespace.shared;
        if (storage != null) {
            Watch watch = new Watch(subsystem, namespace, storage);
            watches.put(namespace, watch);
            storage.watch(watch);
            watch.onGrown();
            timer.start(Duration.ZERO);
        }
    }

    void remove(TargetNamespace namespace) {
        Watch watch = watches.remove(namespace);
        if (watch != null) {
            watch.storage.unwatch(watch);
        }
    }

    /** Gives all shared storage to other targets while the hosts are still connected. */
    CompletableFuture<Void> handOver() {
        if (watches.isEmpty()) {
            return Futures.done();
        }
        CompletableFuture<Void> over = new CompletableFuture<>();
        Futures.always(
                Futures.all(watches.values().stream().map(watch -> watch.storage.leave())),
                control,
                () -> control.after(LINGER, () -> over.complete(null)));
        return over;
    }

    private void exchange() {
        Set<String> found = new HashSet<>();
        boolean changed = false;
        Map<TargetSubsystem, List<Watch>> bySubsystem =
                watches.values().stream().collect(Collectors.groupingBy(watch -> watch.subsystem));
        for (TargetSubsystem subsystem : registry.subsystems().values()) {
            List<DiscoveryLog.Entry> paths = new ArrayList<>();
            bySubsystem.getOrDefault(subsystem, List.of()).forEach(watch -> watch.exchange(paths, found));
            List<DiscoveryLog.Entry> distinct = paths.stream().distinct().toList();
            changed |= !distinct.equals(subsystem.peerPaths);
            subsystem.peerPaths = distinct;
        }
        if (changed) {
            registry.onChanged();
        }
        found.stream().filter(text -> !warnings.contains(text)).forEach(text -> LOG.log(Level.WARNING, text));
        warnings = found;
        if (!watches.isEmpty()) {
            timer.start(EXCHANGE_PERIOD);
        }
    }

    private final class Watch implements SharedStorage.Observer {
        final TargetSubsystem subsystem;
        final TargetNamespace namespace;
        final SharedStorage storage;

        Watch(TargetSubsystem subsystem, TargetNamespace namespace, SharedStorage storage) {
            this.subsystem = subsystem;
            this.namespace = namespace;
            this.storage = storage;
        }

        void exchange(List<DiscoveryLog.Entry> paths, Set<String> disagreements) {
            List<TargetListener> listeners = registry.listeners().stream()
                    .filter(listener -> listener.isListening() && listener.offers(namespace.subsystemNqn))
                    .toList();
            PeerAnnouncement own = PeerAnnouncement.of(subsystem.spec(), namespace, listeners);
            storage.announce(audience(listeners), own.toString());
            for (String text : storage.peers()) {
                PeerAnnouncement.parse(text)
                        .filter(peer -> peer.nqn().equals(own.nqn()))
                        .ifPresent(peer -> {
                            paths.addAll(peer.paths());
                            own.disagreementsWith(peer).forEach(what -> disagreements.add(namespace + ": " + what));
                        });
            }
        }

        /** A hash of the hosts that could use the namespace through this target. It is empty if no listener gives access. */
        private String audience(List<TargetListener> listeners) {
            List<TargetListener> usable = listeners.stream()
                    .filter(listener -> NvmQueuePair.isUsable(listener.anaState(namespace.anaGroup)))
                    .toList();
            Stream<String> hosts = subsystem.controllers().stream()
                    .filter(controller -> usable.contains(controller.listener) && controller.hasIoQueues())
                    .map(controller -> controller.hostNqn + " " + controller.hostId)
                    .distinct()
                    .sorted();
            String[] names =
                    Stream.concat(Stream.of(namespace.subsystemNqn), hosts).toArray(String[]::new);
            return usable.isEmpty() ? "" : DerivedIds.of(names).toString();
        }

        @Override
        public void onAccessChanged() {
            control.execute(() -> {
                registry.onChanged();
                subsystem.controllers().forEach(controller -> controller.events.raise(AsyncEvent.ANA_CHANGED));
            });
        }

        @Override
        public void onGrown() {
            control.execute(() -> {
                if (namespace.grow()) {
                    int nsid = namespace.spec.nsid();
                    subsystem.controllers().forEach(controller -> controller.events.onNamespaceChanged(nsid));
                }
            });
        }

        /** Completes once the queues have stopped. */
        @Override
        public CompletableFuture<?> onOwnershipLost() {
            String reason = "namespace " + namespace.spec.nsid() + " was taken from this target";
            return Futures.on(control, () -> {
                subsystem.controllers().forEach(controller -> controller.end(DisconnectReason.DEPOSED, reason));
                return registry.pollGroupBarrier();
            });
        }
    }
}
