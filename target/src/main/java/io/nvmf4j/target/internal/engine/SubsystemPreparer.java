package io.nvmf4j.target.internal.engine;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.target.internal.controller.Registry;
import io.nvmf4j.target.internal.controller.TargetSubsystem;
import io.nvmf4j.target.internal.nvm.TargetNamespace;
import io.nvmf4j.target.internal.spec.NamespaceFaults;
import io.nvmf4j.target.internal.spec.NamespaceSpec;
import io.nvmf4j.target.internal.spec.SubsystemSpec;
import io.nvmf4j.target.internal.state.CacheEpoch;
import io.nvmf4j.target.internal.state.IdentityFile;
import io.nvmf4j.target.internal.state.NsidHistory;
import io.nvmf4j.target.internal.state.ReplacedStorage;
import io.nvmf4j.target.internal.state.SubsystemState;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Does the part of a subsystem's change that can fail: it reads stored state, validates, and opens the new namespaces. It
 * changes nothing that hosts see. A namespace that stays as it is costs only comparisons in memory. The control reactor
 * owns it, and a step leaves that reactor only if it has work that may block.
 */
final class SubsystemPreparer {
    /** The longest wait for old storage to say whether it was replaced. Storage that hangs must still be replaceable. */
    private static final Duration CHECK_TIMEOUT = Duration.ofMillis(500);

    /** A change that can no longer fail. The added namespaces are open, and the history is stored. */
    record Prepared(
            SubsystemSpec spec,
            NsidHistory history,
            List<TargetNamespace> kept,
            List<TargetNamespace> added,
            List<TargetNamespace> removed) {}

    private final Registry registry;
    private final @Nullable Path stateDirectory;
    private final ConfigConflicts conflicts;
    private final ReplacedStorage replacedStorage;
    private final Map<Backend, TargetNamespace> closing;
    private final Reactor control;
    private final Executor blocking;

    /** @param closing a view of the removed namespaces whose backends are not closed yet */
    SubsystemPreparer(
            Registry registry,
            @Nullable Path stateDirectory,
            ConfigConflicts conflicts,
            ReplacedStorage replacedStorage,
            Map<Backend, TargetNamespace> closing) {
        this.registry = registry;
        this.stateDirectory = stateDirectory;
        this.conflicts = conflicts;
        this.replacedStorage = replacedStorage;
        this.closing = closing;
        this.control = registry.controlGroup.reactor;
        this.blocking = registry.platform.blocking();
    }

    /** If namespaces are at fault, the failure carries {@link NamespaceFaults}. */
    CompletableFuture<Prepared> prepare(TargetSubsystem subsystem, SubsystemSpec asked) {
        Map<Backend, String> served = new HashMap<>();
        subsystem.namespaces().forEach(old -> served.put(old.spec.backend(), old.spec.identity()));
        boolean hasNewBackend = asked.namespaces().stream().anyMatch(wanted -> !served.containsKey(wanted.backend()));
        return offloadIf(hasNewBackend, () -> withStoredIdentities(asked, served))
                .thenCompose(spec -> findReplaced(subsystem, spec)
                        .thenApply(replacedNsids -> validate(subsystem, spec, served.keySet(), replacedNsids))
                        .thenCompose(history -> open(subsystem, spec, served.keySet(), history)));
    }

    /** Reads what earlier runs recorded of each backend that is not served yet. Only those make it block. */
    private SubsystemSpec withStoredIdentities(SubsystemSpec spec, Map<Backend, String> served) {
        NamespaceFaults faults = new NamespaceFaults();
        List<NamespaceSpec> namespaces = new ArrayList<>();
        for (NamespaceSpec wanted : spec.namespaces()) {
            faults.attempt(wanted.nsid(), () -> {
                String identity = served.get(wanted.backend());
                if (identity == null) {
                    CacheEpoch.resume(wanted.backend(), stateDirectory);
                    identity = IdentityFile.firstIdentity(wanted.backend(), stateDirectory);
                }
                namespaces.add(identity.equals(wanted.identity()) ? wanted : wanted.withIdentity(spec.nqn(), identity));
            });
        }
        faults.throwIfAny();
        return spec.withNamespaces(namespaces);
    }

    /** Finds the nsids whose identifiers go to other storage, after their own was deleted or replaced while it was served. */
    private CompletableFuture<Set<Integer>> findReplaced(TargetSubsystem subsystem, SubsystemSpec spec) {
        Map<Integer, UUID> formerStorage = subsystem.state.history().formerStorage(spec);
        if (formerStorage.isEmpty()) {
            return CompletableFuture.completedFuture(Set.of());
        }
        Set<UUID> toCheck = Set.copyOf(formerStorage.values());
        Stream<CompletableFuture<Void>> checks = Stream.concat(
                        subsystem.namespaces().stream(), closing.values().stream())
                .filter(old -> toCheck.contains(old.spec.storage()))
                .map(old -> Futures.run(blocking, () -> replacedStorage.check(old.spec)));
        CompletableFuture<Void> checked = Futures.all(checks);
        control.after(CHECK_TIMEOUT, () -> Futures.complete(checked));
        Callable<Set<Integer>> readMarkers = () -> formerStorage.keySet().stream()
                .filter(nsid -> replacedStorage.contains(Objects.requireNonNull(formerStorage.get(nsid))))
                .collect(Collectors.toSet());
        return checked.thenComposeAsync(_ -> Futures.offload(blocking, control, readMarkers), control);
    }

    /** Returns the history that the change leads to. */
    private NsidHistory validate(
            TargetSubsystem subsystem, SubsystemSpec spec, Set<Backend> served, Set<Integer> replacedNsids) {
        NamespaceFaults faults = new NamespaceFaults();
        // Served backends come first, so that a conflict is blamed on the new one.
        Comparator<NamespaceSpec> servedFirst = Comparator.comparing(wanted -> !served.contains(wanted.backend()));
        conflicts.check(
                spec.nqn(), spec.namespaces().stream().sorted(servedFirst).toList(), faults);
        for (NamespaceSpec wanted : spec.namespaces()) {
            TargetNamespace old = replacedNsids.contains(wanted.nsid()) ? null : subsystem.namespace(wanted.nsid());
            long sizeBytes = wanted.backend().sizeBytes();
            if (old != null && old.spec.ids().equals(wanted.ids()) && sizeBytes < old.sizeBytes()) {
                faults.refuse(
                        wanted.nsid(),
                        old + " cannot shrink from " + old.sizeBytes() + " to " + sizeBytes
                                + " bytes, since hosts may have data there: remove it first, then add the smaller one");
            }
            if (closing.containsKey(wanted.backend())) {
                faults.refuse(
                        wanted.nsid(),
                        "the backend of namespace " + wanted.nsid() + " is being closed, as that of "
                                + closing.get(wanted.backend()) + ": open the storage again once that has ended");
            }
        }
        faults.throwIfAny();
        return subsystem.state.history().serving(spec, replacedNsids, subsystem.state.generation() + 1);
    }

    /** Opens the namespaces that are new or that hosts would see differently, then stores the history. */
    private CompletableFuture<Prepared> open(
            TargetSubsystem subsystem, SubsystemSpec spec, Set<Backend> served, NsidHistory history) {
        Set<TargetNamespace> kept = new LinkedHashSet<>();
        List<NamespaceSpec> fresh = new ArrayList<>();
        for (NamespaceSpec wanted : spec.namespaces()) {
            TargetNamespace old = subsystem.namespace(wanted.nsid());
            if (old != null && old.spec.isSameDisk(wanted)) {
                kept.add(old);
            } else {
                fresh.add(wanted);
            }
        }
        List<TargetNamespace> removed = subsystem.namespaces().stream()
                .filter(old -> !kept.contains(old))
                .toList();
        return offloadIf(!fresh.isEmpty(), () -> load(spec.nqn(), fresh, removed))
                .thenCompose(added -> Futures.orUndo(
                                openChannels(added).thenComposeAsync(_ -> store(subsystem.state, history), control),
                                () -> Futures.all(added.stream().map(TargetNamespace::close)))
                        .thenCompose(_ -> clearReplaced(fresh, served))
                        .thenApply(_ -> new Prepared(spec, history, List.copyOf(kept), added, removed)));
    }

    /** Creates the namespaces with their stored state. It may block. */
    private List<TargetNamespace> load(String nqn, List<NamespaceSpec> specs, List<TargetNamespace> removed) {
        NamespaceFaults faults = new NamespaceFaults();
        List<TargetNamespace> namespaces = new ArrayList<>();
        for (NamespaceSpec spec : specs) {
            faults.attempt(
                    spec.nsid(),
                    () -> namespaces.add(new TargetNamespace(
                            nqn, spec, removed, stateDirectory, registry.pollGroups, control, registry.platform)));
        }
        faults.throwIfAny();
        return namespaces;
    }

    private CompletableFuture<Void> openChannels(List<TargetNamespace> namespaces) {
        NamespaceFaults faults = new NamespaceFaults();
        return Futures.all(namespaces.stream()
                        .map(namespace -> namespace.open(registry.pollGroups).exceptionally(failure -> {
                            faults.add(namespace.spec.nsid(), Futures.cause(failure));
                            return null;
                        })))
                .thenRun(faults::throwIfAny);
    }

    /** If the history cannot be stored, the namespaces that give their nsid another disk are at fault. */
    private CompletableFuture<Void> store(SubsystemState state, NsidHistory history) {
        if (history.equals(state.history())) {
            return Futures.done();
        }
        return Futures.run(blocking, () -> {
            try {
                state.store(history);
            } catch (IOException e) {
                NamespaceFaults faults = new NamespaceFaults();
                history.entries().keySet().stream()
                        .filter(nsid ->
                                history.generationOf(nsid) != state.history().generationOf(nsid))
                        .forEach(nsid -> faults.add(nsid, e));
                faults.throwIfAny();
                throw e;
            }
        });
    }

    /**
     * Storage that was opened again no longer counts as replaced. This must follow the storing of the history. Until
     * then, only that record shows that the storage's successor is another disk.
     */
    private CompletableFuture<Void> clearReplaced(List<NamespaceSpec> fresh, Set<Backend> served) {
        List<NamespaceSpec> opened =
                fresh.stream().filter(spec -> !served.contains(spec.backend())).toList();
        return opened.isEmpty() ? Futures.done() : Futures.run(blocking, () -> opened.forEach(replacedStorage::clear));
    }

    /** The future completes on the control reactor in both cases. */
    private <T> CompletableFuture<T> offloadIf(boolean mayBlock, Callable<T> work) {
        return mayBlock ? Futures.offload(blocking, control, work) : Futures.call(Runnable::run, work);
    }
}
