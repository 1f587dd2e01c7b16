package io.nvmf4j.target.engine;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.channel.RestartIdentity;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.concurrent.Step;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.proto.AsyncEvent;
import io.nvmf4j.proto.Text;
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
final class Subsystems {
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
    private final List<ServedNamespace> closing = new ArrayList<>();

    /** For a backend whose namespace was replaced: the end of the old namespaces' commands. */
    private final Map<Backend, CompletableFuture<Void>> replaced = new HashMap<>();

    /** By NQN, for the removed subsystems whose hosts may come back. */
    private final Map<String, SubsystemState> removedStates = new HashMap<>();

    Subsystems(Registry registry, TargetSpec target) {
        this.registry = registry;
        this.shared = new SharedNamespaces(registry);
        this.target = target;
        this.replacedStorage = new ReplacedStorage(target.stateDirectory());
        this.stateDirectory = target.stateDirectory();
        this.control = registry.controlLane.reactor;
        this.blocking = registry.platform.blocking();
    }

    List<ServedNamespace> closing() {
        return closing;
    }

    /** Opens the new namespaces before it changes anything, so that a failure leaves all as it was. */
    CompletableFuture<Drain> put(SubsystemSpec asked) {
        ServedSubsystem existing = registry.subsystems.get(asked.nqn());
        List<ServedNamespace> before = existing == null ? List.of() : existing.namespaces();
        SubsystemSpec numbered =
                asked.keepingNsids(before.stream().map(old -> old.spec).toList());
        SubsystemState remembered = removedStates.get(asked.nqn());
        CompletableFuture<ServedSubsystem> subsystem = existing != null
                ? CompletableFuture.completedFuture(existing)
                : Futures.call(
                        blocking,
                        () -> new ServedSubsystem(
                                numbered,
                                remembered != null ? remembered : SubsystemState.load(asked.nqn(), target, registry)));
        return subsystem.thenCompose(loaded -> Futures.call(blocking, () -> withRecords(numbered, before))
                .thenComposeAsync(
                        spec -> findReplaced(loaded, spec).thenComposeAsync(nsids -> put(loaded, spec, nsids), control),
                        control));
    }

    /** Reads what earlier runs recorded of the new backends. It may block, but not for those that are served already. */
    private SubsystemSpec withRecords(SubsystemSpec spec, List<ServedNamespace> before) throws IOException {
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
    private CompletableFuture<Set<Integer>> findReplaced(ServedSubsystem subsystem, SubsystemSpec spec) {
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

    private CompletableFuture<Drain> put(ServedSubsystem subsystem, SubsystemSpec spec, Set<Integer> replacedNsids) {
        Conflicts.check(Stream.concat(
                        registry.subsystems.values().stream()
                                .map(ServedSubsystem::spec)
                                .filter(other -> !other.nqn().equals(spec.nqn())),
                        Stream.of(spec))
                .toList());
        List<ServedNamespace> before = subsystem.namespaces();
        List<ServedNamespace> continued = before.stream()
                .filter(old -> !replacedNsids.contains(old.spec.nsid()))
                .toList();
        spec.namespaces().forEach(wanted -> Conflicts.checkSuccession(wanted, continued, closing));
        SubsystemState state = subsystem.state;
        NsidHistory history = state.history().serving(spec, replacedNsids, state.generation() + 1);
        List<ServedNamespace> kept = before.stream()
                .filter(old -> spec.namespaces().stream().anyMatch(old.spec::isSameDisk))
                .toList();
        List<NamespaceSpec> fresh = spec.namespaces().stream()
                .filter(wanted -> kept.stream().noneMatch(old -> old.spec.isSameDisk(wanted)))
                .toList();
        return Futures.call(blocking, () -> prepare(spec.nqn(), fresh, before))
                .thenCompose(namespaces -> open(namespaces, () -> state.store(history)))
                .thenApplyAsync(added -> new Drain(switchOver(subsystem, spec, history, kept, added)), control);
    }

    private List<ServedNamespace> prepare(String nqn, List<NamespaceSpec> specs, List<ServedNamespace> before)
            throws IOException {
        List<ServedNamespace> namespaces = new ArrayList<>();
        for (NamespaceSpec spec : specs) {
            if (before.stream().noneMatch(old -> old.spec.backend().equals(spec.backend()))) {
                replacedStorage.remove(spec.storage());
            }
            CacheEpoch epoch = CacheEpoch.load(spec.backend(), stateDirectory, registry.platform.random());
            Orphans orphans = before.stream()
                    .filter(old -> old.spec.backend().equals(spec.backend()))
                    .map(old -> old.orphans)
                    .findFirst()
                    .orElseGet(Orphans::new);
            Sharing sharing = Sharing.load(spec, before, stateDirectory, registry);
            ServedNamespace namespace =
                    new ServedNamespace(nqn, spec, epoch, orphans, sharing, registry.lanes.size(), blocking);
            before.stream()
                    .filter(old -> old.spec.backend().equals(spec.backend()))
                    .forEach(old -> namespace.usage = old.usage);
            namespaces.add(namespace);
        }
        return namespaces;
    }

    private CompletableFuture<List<ServedNamespace>> open(List<ServedNamespace> namespaces, Step record) {
        return Futures.all(namespaces.stream().map(namespace -> namespace.open(registry.lanes)))
                .thenCompose(_ -> Futures.run(blocking, record))
                .exceptionallyCompose(failure -> Futures.all(namespaces.stream().map(ServedNamespace::close))
                        .thenCompose(_ -> CompletableFuture.failedFuture(failure)))
                .thenApply(_ -> namespaces);
    }

    private CompletableFuture<Void> switchOver(
            ServedSubsystem subsystem,
            SubsystemSpec spec,
            NsidHistory history,
            List<ServedNamespace> kept,
            List<ServedNamespace> added) {
        List<ServedNamespace> removed = subsystem.namespaces().stream()
                .filter(old -> !kept.contains(old))
                .toList();
        List<ServedNamespace> grown =
                kept.stream().filter(ServedNamespace::grow).toList();
        List<ServedNamespace> served =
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
        registry.subsystems.put(spec.nqn(), subsystem);
        added.forEach(namespace -> shared.add(subsystem, namespace));
        removed.forEach(shared::remove);
        registry.onChanged();
        List<CompletableFuture<Void>> waits = new ArrayList<>();
        for (Controller controller : subsystem.controllers()) {
            if (!spec.allows(controller.hostNqn, controller.port)) {
                controller.end(Cause.REVOKED, "it is no longer allowed");
                waits.add(controller.ended);
            } else if (controller.credentials() == null && spec.credentials().containsKey(controller.hostNqn)) {
                controller.end(Cause.REVOKED, "it must now authenticate");
                waits.add(controller.ended);
            }
            Stream.of(removed, added, grown)
                    .flatMap(List::stream)
                    .forEach(changed -> controller.events.onNamespaceChanged(changed.spec.nsid()));
            if (!added.isEmpty()) {
                controller.events.raise(AsyncEvent.ANA_CHANGED);
            }
        }
        for (ServedNamespace old : removed) {
            Reservations reservations = old.sharing.reservations();
            if (added.stream().noneMatch(next -> next.sharing.reservations() == reservations)) {
                reservations.onLeftBehind(old);
            }
            boolean backendStays =
                    added.stream().anyMatch(next -> next.spec.backend().equals(old.spec.backend()));
            if (backendStays) {
                waits.add(replaced.merge(old.spec.backend(), old.close(), CompletableFuture::allOf));
            } else {
                closing.add(old);
                subsystem.retired.add(old.usage.total());
                waits.add(retire(old, true));
            }
        }
        return Futures.all(waits.stream());
    }

    CompletableFuture<Void> remove(String nqn, String reason) {
        ServedSubsystem subsystem = registry.subsystems.remove(nqn);
        if (subsystem == null) {
            throw new IllegalArgumentException("there is no subsystem " + Text.quote(nqn));
        }
        registry.onChanged();
        removedStates.put(nqn, subsystem.state);
        List<Controller> controllers = subsystem.controllers();
        controllers.forEach(controller -> controller.end(Cause.REMOVED, reason));
        closing.addAll(subsystem.namespaces());
        subsystem.namespaces().forEach(shared::remove);
        return Futures.all(controllers.stream().map(controller -> controller.ended))
                .thenComposeAsync(
                        _ -> {
                            List<ServedNamespace> namespaces = subsystem.namespaces();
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
    private CompletableFuture<Void> retire(ServedNamespace namespace, boolean isChange) {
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
