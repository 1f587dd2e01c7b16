package io.nvmf4j.target.internal.engine;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.channel.RestartIdentity;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.concurrent.Step;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.proto.AsyncEvent;
import io.nvmf4j.proto.Text;
import io.nvmf4j.target.internal.controller.Controller;
import io.nvmf4j.target.internal.controller.Registry;
import io.nvmf4j.target.internal.controller.TargetSubsystem;
import io.nvmf4j.target.internal.nvm.Reservations;
import io.nvmf4j.target.internal.nvm.TargetNamespace;
import io.nvmf4j.target.internal.queue.DisconnectReason;
import io.nvmf4j.target.internal.spec.NamespaceSpec;
import io.nvmf4j.target.internal.spec.SubsystemSpec;
import io.nvmf4j.target.internal.spec.TargetSpec;
import io.nvmf4j.target.internal.state.CacheEpoch;
import io.nvmf4j.target.internal.state.IdentityFile;
import io.nvmf4j.target.internal.state.NsidHistory;
import io.nvmf4j.target.internal.state.ReplacedStorage;
import io.nvmf4j.target.internal.state.SubsystemState;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Adds, changes and removes subsystems, one change at a time. The control reactor owns it. */
final class SubsystemManager {
    /** Storage that does not answer in this time must still be replaceable. */
    private static final Duration ANSWER_TIME = Duration.ofMillis(500);

    final SharedNamespaces shared;
    final ReplacedStorage replacedStorage;

    private final Registry registry;
    private final TargetSpec target;
    private final @Nullable Path stateDirectory;
    private final Reactor control;
    private final Executor blocking;

    /** Those that were removed, until their backends are closed. */
    private final List<TargetNamespace> closing = new ArrayList<>();

    /** For a backend whose namespace was replaced: the end of the old namespaces' commands. */
    private final Map<Backend, CompletableFuture<Void>> replaced = new HashMap<>();

    /** By NQN, for the removed subsystems whose hosts may come back. */
    private final Map<String, SubsystemState> removedStates = new HashMap<>();

    SubsystemManager(Registry registry, TargetSpec target) {
        this.registry = registry;
        this.shared = new SharedNamespaces(registry);
        this.target = target;
        this.replacedStorage = new ReplacedStorage(target.stateDirectory());
        this.stateDirectory = target.stateDirectory();
        this.control = registry.controlGroup.reactor;
        this.blocking = registry.platform.blocking();
    }

    List<TargetNamespace> closing() {
        return closing;
    }

    /** Opens the new namespaces before it changes anything, so that a failure leaves all as it was. */
    CompletableFuture<PendingDrain> put(SubsystemSpec asked) {
        TargetSubsystem existing = registry.subsystems().get(asked.nqn());
        List<TargetNamespace> before = existing == null ? List.of() : existing.namespaces();
        SubsystemSpec numbered =
                asked.keepingNsids(before.stream().map(old -> old.spec).toList());
        SubsystemState remembered = removedStates.get(asked.nqn());
        CompletableFuture<TargetSubsystem> subsystem = existing != null
                ? CompletableFuture.completedFuture(existing)
                : Futures.call(
                        blocking,
                        () -> new TargetSubsystem(
                                numbered,
                                remembered != null
                                        ? remembered
                                        : SubsystemState.load(asked.nqn(), target, control, blocking)));
        return subsystem.thenCompose(loaded -> Futures.call(blocking, () -> withRecords(numbered, before))
                .thenComposeAsync(
                        spec -> findReplaced(loaded, spec).thenComposeAsync(nsids -> put(loaded, spec, nsids), control),
                        control));
    }

    /** Reads what earlier runs recorded of the new backends. It may block, but not for those that are served already. */
    private SubsystemSpec withRecords(SubsystemSpec spec, List<TargetNamespace> before) throws IOException {
        Map<Backend, String> served = new HashMap<>();
        before.forEach(old -> served.put(old.spec.backend(), old.spec.identity()));
        List<NamespaceSpec> namespaces = new ArrayList<>();
        for (NamespaceSpec wanted : spec.namespaces()) {
            String identity = served.get(wanted.backend());
            if (identity == null) {
                CacheEpoch.resume(wanted.backend(), stateDirectory);
            }
            namespaces.add(wanted.withIdentity(
                    spec.nqn(),
                    identity != null ? identity : IdentityFile.firstIdentity(wanted.backend(), stateDirectory)));
        }
        return spec.withNamespaces(namespaces);
    }

    /** The nsids whose identifiers go to other storage after their own was deleted or replaced while it was served. */
    private CompletableFuture<Set<Integer>> findReplaced(TargetSubsystem subsystem, SubsystemSpec spec) {
        Map<Integer, UUID> succeeded = subsystem.state.history().succeededStorage(spec);
        Stream<CompletableFuture<Void>> checks = Stream.concat(subsystem.namespaces().stream(), closing.stream())
                .filter(old -> succeeded.containsValue(old.spec.storage()))
                .map(old -> {
                    CompletableFuture<Void> checked = Futures.run(blocking, () -> replacedStorage.check(old.spec));
                    control.after(ANSWER_TIME, () -> checked.complete(null));
                    return checked;
                });
        return Futures.all(checks)
                .thenCompose(_ -> Futures.call(
                        blocking,
                        () -> succeeded.keySet().stream()
                                .filter(nsid -> replacedStorage.contains(Objects.requireNonNull(succeeded.get(nsid))))
                                .collect(Collectors.toSet())));
    }

    private CompletableFuture<PendingDrain> put(
            TargetSubsystem subsystem, SubsystemSpec spec, Set<Integer> replacedNsids) {
        ConfigConflicts.check(Stream.concat(
                        registry.subsystems().values().stream()
                                .map(TargetSubsystem::spec)
                                .filter(other -> !other.nqn().equals(spec.nqn())),
                        Stream.of(spec))
                .toList());
        List<TargetNamespace> before = subsystem.namespaces();
        List<TargetNamespace> continued = before.stream()
                .filter(old -> !replacedNsids.contains(old.spec.nsid()))
                .toList();
        spec.namespaces().forEach(wanted -> ConfigConflicts.checkSuccession(wanted, continued, closing));
        SubsystemState state = subsystem.state;
        NsidHistory history = state.history().serving(spec, replacedNsids, state.generation() + 1);
        List<TargetNamespace> kept = before.stream()
                .filter(old -> spec.namespaces().stream().anyMatch(old.spec::isSameDisk))
                .toList();
        List<NamespaceSpec> fresh = spec.namespaces().stream()
                .filter(wanted -> kept.stream().noneMatch(old -> old.spec.isSameDisk(wanted)))
                .toList();
        return Futures.call(blocking, () -> prepare(spec.nqn(), fresh, before))
                .thenCompose(namespaces -> open(namespaces, () -> state.store(history)))
                .thenApplyAsync(added -> new PendingDrain(switchOver(subsystem, spec, history, kept, added)), control);
    }

    private List<TargetNamespace> prepare(String nqn, List<NamespaceSpec> specs, List<TargetNamespace> before)
            throws IOException {
        List<TargetNamespace> namespaces = new ArrayList<>();
        for (NamespaceSpec spec : specs) {
            if (before.stream().noneMatch(old -> old.spec.backend().equals(spec.backend()))) {
                replacedStorage.remove(spec.storage());
            }
            namespaces.add(new TargetNamespace(
                    nqn, spec, before, stateDirectory, registry.pollGroups, control, registry.platform));
        }
        return namespaces;
    }

    private CompletableFuture<List<TargetNamespace>> open(List<TargetNamespace> namespaces, Step record) {
        return Futures.all(namespaces.stream().map(namespace -> namespace.open(registry.pollGroups)))
                .thenCompose(_ -> Futures.run(blocking, record))
                .exceptionallyCompose(failure -> Futures.all(namespaces.stream().map(TargetNamespace::close))
                        .thenCompose(_ -> CompletableFuture.failedFuture(failure)))
                .thenApply(_ -> namespaces);
    }

    private CompletableFuture<Void> switchOver(
            TargetSubsystem subsystem,
            SubsystemSpec spec,
            NsidHistory history,
            List<TargetNamespace> kept,
            List<TargetNamespace> added) {
        List<TargetNamespace> removed = subsystem.namespaces().stream()
                .filter(old -> !kept.contains(old))
                .toList();
        List<TargetNamespace> grown =
                kept.stream().filter(TargetNamespace::grow).toList();
        List<TargetNamespace> served =
                Stream.concat(kept.stream(), added.stream()).toList();
        for (NamespaceSpec wanted : spec.namespaces()) {
            served.stream()
                    .filter(namespace -> namespace.spec.nsid() == wanted.nsid())
                    .forEach(namespace -> namespace.limit(wanted.policy(), control.nowNanos()));
        }
        long generation = subsystem.state.generation();
        subsystem.state.enter(history, spec.nqn());
        List<Integer> otherDisks = history.changedSince(generation);
        subsystem.controllers().forEach(controller -> controller.namespaces.hide(otherDisks, generation));
        subsystem.update(spec, served);
        removedStates.remove(spec.nqn());
        registry.put(subsystem);
        added.forEach(namespace -> shared.add(subsystem, namespace));
        removed.forEach(shared::remove);
        registry.onChanged();
        List<CompletableFuture<Void>> waits = new ArrayList<>();
        for (Controller controller : subsystem.controllers()) {
            if (!spec.allows(controller.hostNqn, controller.listener.isLoopback())) {
                controller.end(DisconnectReason.REVOKED, "it is no longer allowed");
                waits.add(controller.ended);
            } else if (controller.credentials() == null && spec.credentials().containsKey(controller.hostNqn)) {
                controller.end(DisconnectReason.REVOKED, "it must now authenticate");
                waits.add(controller.ended);
            }
            Stream.of(removed, added, grown)
                    .flatMap(List::stream)
                    .forEach(changed -> controller.events.onNamespaceChanged(changed.spec.nsid()));
            if (!added.isEmpty()) {
                controller.events.raise(AsyncEvent.ANA_CHANGED);
            }
        }
        for (TargetNamespace old : removed) {
            Reservations reservations = old.reservations;
            if (added.stream().noneMatch(next -> next.reservations == reservations)) {
                reservations.onLeftBehind(old);
            }
            boolean backendStays =
                    added.stream().anyMatch(next -> next.spec.backend().equals(old.spec.backend()));
            if (backendStays) {
                waits.add(replaced.merge(old.spec.backend(), old.close(), CompletableFuture::allOf));
            } else {
                closing.add(old);
                subsystem.retired.add(old.stats.total());
                waits.add(retire(old, true));
            }
        }
        return Futures.all(waits.stream());
    }

    CompletableFuture<Void> remove(String nqn, String reason) {
        TargetSubsystem subsystem = registry.removeSubsystem(nqn);
        if (subsystem == null) {
            throw new IllegalArgumentException("there is no subsystem " + Text.quote(nqn));
        }
        registry.onChanged();
        removedStates.put(nqn, subsystem.state);
        List<Controller> controllers = subsystem.controllers();
        controllers.forEach(controller -> controller.end(DisconnectReason.REMOVED, reason));
        closing.addAll(subsystem.namespaces());
        subsystem.namespaces().forEach(shared::remove);
        return Futures.all(controllers.stream().map(controller -> controller.ended))
                .thenComposeAsync(
                        _ -> {
                            List<TargetNamespace> namespaces = subsystem.namespaces();
                            subsystem.update(subsystem.spec(), List.of());
                            if (subsystem.state.hosts.isEmpty()) {
                                removedStates.remove(nqn, subsystem.state);
                            }
                            return CompletableFuture.allOf(
                                    Futures.all(namespaces.stream().map(namespace -> retire(namespace, false))),
                                    subsystem.state.hosts.written());
                        },
                        control);
    }

    /** @param isChange whether deleted storage may go without an error: dropping it is the remedy, and hosts were told */
    private CompletableFuture<Void> retire(TargetNamespace namespace, boolean isChange) {
        CompletableFuture<Void> earlier =
                Objects.requireNonNullElse(replaced.remove(namespace.spec.backend()), Futures.done());
        return CompletableFuture.allOf(earlier, namespace.close())
                .thenCompose(_ -> Futures.run(blocking, () -> {
                    try (Backend backend = namespace.spec.backend()) {
                        replacedStorage.check(namespace.spec);
                        if (isChange && backend instanceof RestartIdentity storage && storage.isReplaced()) {
                            namespace.epoch.end();
                        } else if (!namespace.readOnly) {
                            backend.flush();
                        }
                    } catch (IOException e) {
                        namespace.epoch.end();
                        throw new IOException("cannot flush and close " + namespace + ": " + e.getMessage(), e);
                    }
                }))
                .whenCompleteAsync((_, _) -> closing.remove(namespace), control);
    }
}
