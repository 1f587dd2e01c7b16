package io.nvmf4j.daemon.reload;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.concurrent.Step;
import io.nvmf4j.daemon.config.Config;
import io.nvmf4j.daemon.config.ListenerConfig;
import io.nvmf4j.daemon.config.NamespaceConfig;
import io.nvmf4j.daemon.config.SubsystemConfig;
import io.nvmf4j.daemon.storage.NamespaceStorage;
import io.nvmf4j.daemon.storage.StorageCalls;
import io.nvmf4j.daemon.storage.StorageOpener;
import io.nvmf4j.daemon.text.Failures;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import io.nvmf4j.target.internal.spec.NamespaceFaults;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.TimeoutException;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Makes the calls on the {@link Target} that a change needs. It remembers each listener and subsystem as the target last
 * accepted it, and makes no call for one that is still the same. The reconciler's lock guards it.
 */
final class TargetUpdater {
    /** A subsystem as it is put: its settings, and the backend of each namespace whose storage is open. */
    private record Contents(SubsystemConfig config, Map<NamespaceStorage, SizedBackend> backends) {
        static Contents of(SubsystemConfig config, Map<String, NamespaceStorage> storageByKey) {
            Map<NamespaceStorage, SizedBackend> backends = new LinkedHashMap<>();
            for (NamespaceConfig namespace : config.namespaces()) {
                NamespaceStorage storage = storageByKey.get(namespace.storageKey());
                if (storage != null) {
                    storage.backend()
                            .ifPresent(
                                    backend -> backends.put(storage, new SizedBackend(backend, backend.sizeBytes())));
                }
            }
            return new Contents(config, backends);
        }

        Subsystem build(DiskSizes sizes) {
            Subsystem.Builder builder = config.builder();
            NamespaceFaults faults = new NamespaceFaults();
            backends.forEach((storage, open) -> {
                NamespaceConfig namespace = storage.config();
                if (!storage.isServed()) {
                    sizes.findShrinkage(namespace, open.sizeBytes())
                            .ifPresent(problem -> faults.refuse(namespace.nsid(), "it " + problem));
                }
                faults.attempt(namespace.nsid(), () -> builder.namespace(namespace.on(open.backend())));
            });
            faults.throwIfAny();
            return builder.build();
        }

        void recordIn(DiskSizes sizes) {
            backends.forEach((storage, open) -> sizes.record(storage.config(), open.sizeBytes()));
        }
    }

    /** The size takes part in comparisons, because hosts see a new size only once the subsystem is put again. */
    private record SizedBackend(Backend backend, long sizeBytes) {}

    final Target target;
    final DiskSizes sizes = new DiskSizes();

    private final StorageOpener opener;
    private final Map<URI, ListenerConfig> listeners = new HashMap<>();
    private final Map<String, Contents> subsystems = new HashMap<>();

    /** Starts the target with the storage that is open. From then on the target owns those backends, even if it fails. */
    TargetUpdater(
            Config config, Map<String, NamespaceStorage> storageByKey, Target.Builder builder, StorageOpener opener)
            throws IOException {
        this.opener = opener;
        for (ListenerConfig listener : config.listeners()) {
            builder.listen(listener.builder().build());
            listeners.put(listener.address(), listener);
        }
        List<NamespaceStorage> open = new ArrayList<>();
        for (SubsystemConfig subsystem : config.subsystems()) {
            Contents contents = Contents.of(subsystem, storageByKey);
            builder.subsystem(contents.build(sizes));
            contents.recordIn(sizes);
            subsystems.put(subsystem.nqn(), contents);
            open.addAll(contents.backends().keySet());
        }
        open.forEach(NamespaceStorage::markServed);
        target = builder.start();
        recordServed(open);
    }

    /**
     * Restricts the listeners and removes subsystems first, and adds to the listeners last, since a host that is refused a
     * subsystem gives it up for good. In between, one call changes both the hosts and the namespaces of a subsystem. So no
     * host reaches a disk by a mix of the old and the new state, in whatever order the subsystems are put.
     *
     * @return a sentence for each step that failed. The later steps still run, since one may revoke a host.
     */
    List<String> update(Config before, Config after, Map<String, NamespaceStorage> storageByKey) {
        sizes.retain(after);
        List<Step> steps = new ArrayList<>();
        Map<URI, ListenerConfig> staying = new HashMap<>();
        after.listeners().forEach(listener -> staying.put(listener.address(), listener));
        before.listeners().forEach(old -> steps.add(() -> restrictListener(old, staying.get(old.address()))));
        Set<String> nqns = after.subsystems().stream().map(SubsystemConfig::nqn).collect(Collectors.toSet());
        before.subsystems().stream()
                .filter(old -> !nqns.contains(old.nqn()))
                .forEach(old -> steps.add(() -> removeSubsystem(old.nqn())));
        steps.addAll(subsystemPuts(before, after, storageByKey));
        after.listeners().forEach(listener -> steps.add(() -> putListener(listener)));

        List<String> errors = new ArrayList<>();
        for (Step step : steps) {
            try {
                step.run();
            } catch (IOException | RuntimeException e) {
                errors.add(Failures.describe(e));
            }
        }
        return errors.stream().distinct().toList();
    }

    /**
     * The target refuses a UUID or NGUID that another subsystem still has. So a subsystem that takes one over is put last.
     * Unless that would close served storage, it is also put earlier without those namespaces, to release its own identifiers.
     */
    private List<Step> subsystemPuts(Config before, Config after, Map<String, NamespaceStorage> storageByKey) {
        Map<Map.Entry<String, UUID>, String> nqnById = new HashMap<>();
        before.namespaces().forEach(old -> old.identifiers().forEach(id -> nqnById.put(id, old.nqn())));
        Map<String, NamespaceStorage> withoutTakers = new HashMap<>(storageByKey);
        List<Step> first = new ArrayList<>();
        List<Step> last = new ArrayList<>();
        for (SubsystemConfig subsystem : after.subsystems()) {
            String nqn = subsystem.nqn();
            List<NamespaceStorage> takers = new ArrayList<>();
            for (NamespaceConfig namespace : subsystem.namespaces()) {
                if (namespace.identifiers().stream()
                        .anyMatch(id -> !nqnById.getOrDefault(id, nqn).equals(nqn))) {
                    takers.add(Objects.requireNonNull(withoutTakers.remove(namespace.storageKey())));
                }
            }
            if (takers.stream().noneMatch(NamespaceStorage::isServed)) {
                first.add(() -> putSubsystem(subsystem, withoutTakers));
            }
            if (!takers.isEmpty()) {
                last.add(() -> putSubsystem(subsystem, storageByKey));
            }
        }
        first.addAll(last);
        return first;
    }

    /** Removes the listener, or has it offer only the subsystems that it offers both before and after the change. */
    private void restrictListener(ListenerConfig old, @Nullable ListenerConfig next) throws IOException {
        if (next == null) {
            listeners.remove(old.address());
            target.removeListener(old.address());
        } else if (next.subsystems().isPresent() && !next.equals(listeners.get(old.address()))) {
            listeners.remove(old.address());
            List<String> both =
                    next.subsystems().get().stream().filter(old::offers).toList();
            target.putListener(old.builder().subsystems(both).build());
        }
    }

    private void putListener(ListenerConfig listener) throws IOException {
        if (!listener.equals(listeners.remove(listener.address()))) {
            target.putListener(listener.builder().build());
        }
        listeners.put(listener.address(), listener);
    }

    private void removeSubsystem(String nqn) throws IOException {
        subsystems.remove(nqn);
        target.removeSubsystem(nqn);
    }

    /**
     * Puts the subsystem with all its storage that is in the map and open. If the target names new storage that it cannot serve, such as
     * storage whose state file is damaged, that storage is left waiting and the rest of the change is made.
     */
    void putSubsystem(SubsystemConfig subsystem, Map<String, NamespaceStorage> storageByKey) throws IOException {
        Contents contents = Contents.of(subsystem, storageByKey);
        try {
            put(contents);
        } catch (IOException | RuntimeException e) {
            Map<Integer, Throwable> faults = NamespaceFaults.carriedBy(e);
            boolean anyLeftOut = false;
            for (NamespaceStorage storage : contents.backends().keySet()) {
                Throwable fault = faults.get(storage.config().nsid());
                if (fault != null && !storage.isServed()) {
                    storage.markWaiting(Failures.describe(fault));
                    storage.abandon();
                    anyLeftOut = true;
                }
            }
            if (!anyLeftOut) {
                throw e;
            }
            putSubsystem(subsystem, storageByKey);
        }
    }

    private void put(Contents contents) throws IOException {
        String nqn = contents.config().nqn();
        Contents last = subsystems.remove(nqn);
        if (!contents.equals(last)) {
            try {
                target.putSubsystem(contents.build(sizes));
            } catch (IOException e) {
                if (isStillRunning(e)) {
                    onServed(contents, last);
                }
                throw e;
            }
            onServed(contents, last);
        }
        subsystems.put(nqn, contents);
    }

    /** Whether the caller only stopped waiting for a change. The target still makes it, and so owns its backends. */
    private static boolean isStillRunning(Exception failure) {
        return failure instanceof InterruptedIOException || failure.getCause() instanceof TimeoutException;
    }

    private void onServed(Contents contents, @Nullable Contents last) {
        contents.recordIn(sizes);
        Set<NamespaceConfig> unchanged =
                last == null ? Set.of() : Set.copyOf(last.config().namespaces());
        List<NamespaceStorage> changed = contents.backends().keySet().stream()
                .filter(storage -> !storage.isServed() || !unchanged.contains(storage.config()))
                .toList();
        changed.forEach(NamespaceStorage::markServed);
        recordServed(changed);
    }

    private void recordServed(List<NamespaceStorage> served) {
        if (!served.isEmpty()) {
            List<NamespaceConfig> namespaces =
                    served.stream().map(NamespaceStorage::config).toList();
            Futures.awaitAll(
                    List.of(StorageCalls.start(() -> namespaces.forEach(opener::recordServed))),
                    StorageCalls.ANSWER_TIME);
        }
    }
}
