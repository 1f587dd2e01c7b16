package io.nvmf4j.target.internal.engine;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.channel.RestartIdentity;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.admin.AsyncEvent;
import io.nvmf4j.target.internal.controller.Controller;
import io.nvmf4j.target.internal.controller.Registry;
import io.nvmf4j.target.internal.controller.TargetSubsystem;
import io.nvmf4j.target.internal.engine.SubsystemPreparer.Prepared;
import io.nvmf4j.target.internal.nvm.Reservations;
import io.nvmf4j.target.internal.nvm.TargetNamespace;
import io.nvmf4j.target.internal.queue.DisconnectReason;
import io.nvmf4j.target.internal.spec.NamespacePolicy;
import io.nvmf4j.target.internal.spec.SubsystemSpec;
import io.nvmf4j.target.internal.spec.TargetSpec;
import io.nvmf4j.target.internal.state.ReplacedStorage;
import io.nvmf4j.target.internal.state.SubsystemState;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Adds, changes and removes subsystems, one change at a time. The control reactor owns it. */
final class SubsystemManager {
    final SharedNamespaces shared;
    final ReplacedStorage replacedStorage;

    private final Registry registry;
    private final TargetSpec target;
    private final Reactor control;
    private final Executor blocking;
    private final ConfigConflicts conflicts = new ConfigConflicts();
    private final SubsystemPreparer preparer;

    /** The removed namespaces whose backends are not closed yet. */
    private final Map<Backend, TargetNamespace> closing = new LinkedHashMap<>();

    /** For each backend that passed to a new namespace: completes once the commands of its earlier namespaces have ended. */
    private final Map<Backend, CompletableFuture<Void>> earlierCommands = new HashMap<>();

    /** The state of removed subsystems whose hosts may come back, by NQN. */
    private final Map<String, SubsystemState> removedStates = new HashMap<>();

    SubsystemManager(Registry registry, TargetSpec target) {
        this.registry = registry;
        this.target = target;
        this.shared = new SharedNamespaces(registry);
        this.replacedStorage = new ReplacedStorage(target.stateDirectory());
        this.control = registry.controlGroup.reactor;
        this.blocking = registry.platform.blocking();
        this.preparer = new SubsystemPreparer(
                registry, target.stateDirectory(), conflicts, replacedStorage, Collections.unmodifiableMap(closing));
    }

    List<TargetNamespace> closing() {
        return List.copyOf(closing.values());
    }

    /** Prepares the whole change before it applies any part, so that a failure leaves everything as it was. */
    CompletableFuture<PendingDrain> put(SubsystemSpec asked) {
        return findOrLoad(asked).thenCompose(subsystem -> {
            SubsystemSpec numbered = asked.keepingNsids(
                    subsystem.namespaces().stream().map(old -> old.spec).toList());
            return preparer.prepare(subsystem, numbered).thenApplyAsync(change -> apply(subsystem, change), control);
        });
    }

    private CompletableFuture<TargetSubsystem> findOrLoad(SubsystemSpec spec) {
        TargetSubsystem existing = registry.subsystems().get(spec.nqn());
        if (existing != null) {
            return CompletableFuture.completedFuture(existing);
        }
        SubsystemState remembered = removedStates.get(spec.nqn());
        Callable<SubsystemState> load =
                () -> remembered != null ? remembered : SubsystemState.load(spec.nqn(), target, control, blocking);
        return Futures.offload(blocking, control, () -> new TargetSubsystem(spec, load.call()));
    }

    private PendingDrain apply(TargetSubsystem subsystem, Prepared change) {
        SubsystemSpec spec = change.spec();
        List<TargetNamespace> grown =
                change.kept().stream().filter(TargetNamespace::grow).toList();
        List<TargetNamespace> served =
                Stream.concat(change.kept().stream(), change.added().stream()).toList();
        Map<Integer, NamespacePolicy> policies = new HashMap<>();
        spec.namespaces().forEach(wanted -> policies.put(wanted.nsid(), wanted.policy()));
        served.forEach(namespace -> namespace.setRateLimits(
                Objects.requireNonNull(policies.get(namespace.spec.nsid())), control.nowNanos()));

        // An nsid that gets another disk is hidden from connected hosts before a command can find the new disk.
        long generation = subsystem.state.generation();
        subsystem.state.setHistory(change.history(), spec.nqn());
        List<Integer> otherDisks = change.history().changedSince(generation);
        subsystem.controllers().forEach(controller -> controller.namespaces.hide(otherDisks, generation));
        subsystem.update(spec, served);
        removedStates.remove(spec.nqn());
        conflicts.onServed(spec);
        registry.put(subsystem);
        change.added().forEach(namespace -> shared.add(subsystem, namespace));
        change.removed().forEach(shared::remove);
        registry.onChanged();

        List<CompletableFuture<Void>> waits = new ArrayList<>();
        for (Controller controller : subsystem.controllers()) {
            waits.add(endIfRevoked(controller, spec));
            Stream.of(change.removed(), change.added(), grown)
                    .flatMap(List::stream)
                    .forEach(changed -> controller.events.onNamespaceChanged(changed.spec.nsid()));
            if (!change.added().isEmpty()) {
                controller.events.raise(AsyncEvent.ANA_CHANGED);
            }
        }
        waits.add(closeRemoved(subsystem, change));
        return new PendingDrain(Futures.all(waits));
    }

    private static CompletableFuture<Void> endIfRevoked(Controller controller, SubsystemSpec spec) {
        if (!spec.allows(controller.hostNqn, controller.listener.isLoopback())) {
            controller.end(DisconnectReason.REVOKED, "it is no longer allowed");
        } else if (controller.credentials() == null && spec.credentials().containsKey(controller.hostNqn)) {
            controller.end(DisconnectReason.REVOKED, "it must now authenticate");
        } else {
            return Futures.done();
        }
        return controller.ended;
    }

    /** Closes the removed namespaces, and those of their backends that no added namespace has taken over. */
    private CompletableFuture<Void> closeRemoved(TargetSubsystem subsystem, Prepared change) {
        Set<Backend> backends =
                change.added().stream().map(next -> next.spec.backend()).collect(Collectors.toSet());
        Set<Reservations> reservations =
                change.added().stream().map(next -> next.reservations).collect(Collectors.toSet());
        List<CompletableFuture<Void>> waits = new ArrayList<>();
        for (TargetNamespace old : change.removed()) {
            if (!reservations.contains(old.reservations)) {
                old.reservations.warnOfLoss(old);
            }
            if (backends.contains(old.spec.backend())) {
                waits.add(earlierCommands.merge(old.spec.backend(), old.close(), CompletableFuture::allOf));
            } else {
                closing.put(old.spec.backend(), old);
                subsystem.past.add(old.stats.total());
                waits.add(closeWithBackend(old, true));
            }
        }
        return Futures.all(waits);
    }

    /** The future completes once the subsystem's controllers have ended and its backends are closed. */
    CompletableFuture<Void> remove(String nqn, String reason) {
        TargetSubsystem subsystem = registry.removeSubsystem(nqn);
        if (subsystem == null) {
            throw new IllegalArgumentException("there is no subsystem " + Text.quote(nqn));
        }
        conflicts.onRemoved(nqn);
        registry.onChanged();
        removedStates.put(nqn, subsystem.state);
        List<Controller> controllers = subsystem.controllers();
        controllers.forEach(controller -> controller.end(DisconnectReason.REMOVED, reason));
        for (TargetNamespace namespace : subsystem.namespaces()) {
            closing.put(namespace.spec.backend(), namespace);
            shared.remove(namespace);
        }
        return Futures.all(controllers.stream().map(controller -> controller.ended))
                .thenComposeAsync(_ -> closeAll(subsystem), control);
    }

    private CompletableFuture<Void> closeAll(TargetSubsystem removed) {
        List<TargetNamespace> namespaces = removed.namespaces();
        removed.update(removed.spec(), List.of());
        if (removed.state.hosts.isEmpty()) {
            removedStates.remove(removed.spec().nqn(), removed.state);
        }
        return CompletableFuture.allOf(
                Futures.all(namespaces.stream().map(namespace -> closeWithBackend(namespace, false))),
                removed.state.hosts.written());
    }

    /**
     * Closes a namespace once its commands have ended, then flushes and closes its backend.
     *
     * @param skipsReplaced whether storage that was deleted or replaced is closed without a flush, which would fail.
     *     Removing its namespace is the remedy for such storage, and the hosts have been told.
     */
    private CompletableFuture<Void> closeWithBackend(TargetNamespace namespace, boolean skipsReplaced) {
        CompletableFuture<Void> earlier =
                Objects.requireNonNullElse(earlierCommands.remove(namespace.spec.backend()), Futures.done());
        return CompletableFuture.allOf(earlier, namespace.close())
                .thenCompose(_ -> Futures.run(blocking, () -> {
                    try (Backend backend = namespace.spec.backend()) {
                        replacedStorage.check(namespace.spec);
                        if (skipsReplaced && backend instanceof RestartIdentity storage && storage.isReplaced()) {
                            namespace.epoch.end();
                        } else if (!namespace.readOnly) {
                            backend.flush();
                        }
                    } catch (IOException e) {
                        namespace.epoch.end();
                        throw new IOException("cannot flush and close " + namespace + ": " + e.getMessage(), e);
                    }
                }))
                .whenCompleteAsync((_, _) -> closing.remove(namespace.spec.backend(), namespace), control);
    }
}
