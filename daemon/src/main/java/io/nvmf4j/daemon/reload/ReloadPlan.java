package io.nvmf4j.daemon.reload;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.daemon.config.Config;
import io.nvmf4j.daemon.config.ConfigDiff;
import io.nvmf4j.daemon.config.NamespaceConfig;
import io.nvmf4j.daemon.config.StorageConfig;
import io.nvmf4j.daemon.config.SubsystemConfig;
import io.nvmf4j.daemon.reload.ReloadResult.Outcome;
import io.nvmf4j.daemon.storage.NamespaceStorage;
import io.nvmf4j.daemon.storage.StorageCalls;
import io.nvmf4j.daemon.storage.StorageCheck;
import io.nvmf4j.daemon.storage.StorageNotReadyException;
import io.nvmf4j.daemon.storage.StorageOpener;
import io.nvmf4j.daemon.text.Failures;
import io.nvmf4j.proto.admin.NamespaceIds;
import io.nvmf4j.target.Target;
import io.nvmf4j.target.TargetStatus;
import io.nvmf4j.target.internal.spec.IdentityIndex;
import io.nvmf4j.target.internal.spec.NamespaceIdentity;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * One change of the desired state: which storage stays, which is new, and the changes, warnings and errors to report.
 * Until {@link #growStorage}, abandoning the new storage undoes all that it has done. The thread that reloads owns it.
 */
final class ReloadPlan {
    /** Longer than a backend waits for a lock, so that a reload learns of storage that another program holds. */
    static final Duration OPENING_TIME = Duration.ofSeconds(7);

    /** Extending a file syncs it. */
    private static final Duration GROWING_TIME = Duration.ofSeconds(10);

    /** Storage that stays served, with its new settings and the size that hosts see now. */
    private record Kept(NamespaceConfig namespace, Backend backend, long servedBytes, StorageCheck check) {}

    /** The storage of the desired state, by {@link NamespaceConfig#storageKey}. */
    final Map<String, NamespaceStorage> storageByKey = new LinkedHashMap<>();

    /** Storage that was found in the place of served storage. It is opened once the old storage is closed. */
    final List<NamespaceStorage> replacements = new ArrayList<>();

    final List<String> errors = new ArrayList<>();

    private final List<String> changes = new ArrayList<>();
    private final List<String> warnings = new ArrayList<>();
    private final Map<String, NamespaceStorage> current;
    private final Config desired;
    private final StorageOpener opener;
    private final boolean dryRun;

    /** The storage that is served now, by {@link NamespaceConfig#name}. */
    private final Map<String, NamespaceStorage> served = new HashMap<>();

    private final List<Kept> kept = new ArrayList<>();

    /** The new storage that this plan opens. */
    private final List<NamespaceStorage> added = new ArrayList<>();

    ReloadPlan(Map<String, NamespaceStorage> current, Config desired, StorageOpener opener, boolean dryRun) {
        this.current = current;
        this.desired = desired;
        this.opener = opener;
        this.dryRun = dryRun;
        current.values().stream()
                .filter(NamespaceStorage::isServed)
                .forEach(storage -> served.put(storage.config().name(), storage));
    }

    /** Returns whether the desired state can be applied. Unless this is a dry run, the new storage is then open. */
    boolean validate(Target target) throws IOException {
        matchStorage(target.status());
        String place = desired.file().map(file -> file + ": ").orElse("");
        ListenerCheck.takenPorts(desired.listeners(), target.listeners()).forEach(taken -> errors.add(place + taken));
        if (!dryRun && errors.isEmpty()) {
            openAdded();
        }
        checkIdentities();
        return errors.isEmpty();
    }

    /** Gives each desired namespace its storage: the one that is served or waited for already, or a new one. */
    private void matchStorage(TargetStatus status) {
        Map<String, Long> servedBytes = new HashMap<>();
        for (TargetStatus.NamespaceStatus now : status.namespaces()) {
            servedBytes.putIfAbsent(NamespaceConfig.name(now.subsystemNqn(), now.nsid()), now.sizeBytes());
        }
        Map<String, StorageCheck> checks = checkServedStorage();
        Set<String> locked = current.values().stream()
                .map(storage -> storage.config().storage())
                .filter(config -> !config.isInMemory())
                .map(StorageConfig::backend)
                .collect(Collectors.toSet());
        for (NamespaceConfig namespace : desired.namespaces().toList()) {
            NamespaceStorage chosen = current.get(namespace.storageKey());
            StorageCheck check = checks.get(namespace.storageKey());
            if (chosen != null && check != null && !check.isReplaced()) {
                Backend backend = chosen.backend().orElseThrow();
                long bytes = servedBytes.getOrDefault(chosen.config().name(), backend.sizeBytes());
                keep(chosen.config(), new Kept(namespace, backend, bytes, check));
            } else if (chosen != null && (check != null || namespace.strict())) {
                // Nothing retries strict storage in the background, so a reload also takes up an earlier replacement.
                chosen = new NamespaceStorage(namespace, opener);
                replacements.add(chosen);
            } else if (chosen == null || !chosen.config().storage().equals(namespace.storage())) {
                chosen = new NamespaceStorage(namespace, opener);
                // Storage that moves between subsystems is still locked. A retry opens it once the old one has let go.
                if (!locked.contains(namespace.storage().backend())) {
                    added.add(chosen);
                }
            }
            storageByKey.put(namespace.storageKey(), chosen);
        }
    }

    /** Checks whether the served storage was replaced or resized. A reload makes no other call on storage that stays. */
    private Map<String, StorageCheck> checkServedStorage() {
        Map<String, StorageCheck> checks = new HashMap<>();
        desired.namespaces().forEach(namespace -> {
            NamespaceStorage old = current.get(namespace.storageKey());
            if (old != null && old.isServed()) {
                checks.put(namespace.storageKey(), old.check(namespace));
            }
        });
        StorageCalls.runAll(checks.values());
        return checks;
    }

    private void keep(NamespaceConfig before, Kept stays) {
        kept.add(stays);
        NamespaceConfig after = stays.namespace();
        if (after.equals(before)) {
            return;
        }
        for (String change : ConfigDiff.between(before.storage(), after.storage())) {
            error(
                    after,
                    "cannot change " + change + " while it is served: disable it, reload, then change and enable it");
        }
        long minBytes = after.minSizeBytes();
        if (minBytes != 0 && minBytes != before.minSizeBytes() && minBytes < stays.servedBytes()) {
            refuseToShrink(after, stays.servedBytes(), minBytes);
        }
        stays.check().lackOfRoom().ifPresent(failure -> error(after, "cannot grow: " + Failures.describe(failure)));
        if (!hasSameIdentifiers(before, after)) {
            warnings.add(after.name() + " gets another id, UUID or NGUID, so hosts take it for another disk");
        }
    }

    /** Storage that hangs is left waiting, unless a served namespace would be given up for it. */
    private void openAdded() {
        Map<NamespaceStorage, CompletableFuture<?>> attempts = new HashMap<>();
        added.forEach(storage -> attempts.put(storage, storage.startOpening(predecessorOf(storage))));
        Futures.awaitAll(added.stream().map(NamespaceStorage::probed).toList(), StorageCalls.ANSWER_TIME);
        attempts.keySet().removeIf(storage -> !storage.probed().isDone() && predecessorOf(storage) == null);
        Futures.awaitAll(attempts.values(), OPENING_TIME);
        for (NamespaceStorage storage : added) {
            if (storage.isOpening() && predecessorOf(storage) != null) {
                error(
                        storage.config(),
                        "keeps its storage, since the new one does not answer: mend that, and reload again");
            } else {
                checkOpened(storage);
            }
        }
    }

    private void checkOpened(NamespaceStorage opened) {
        NamespaceConfig namespace = opened.config();
        opened.failure()
                .filter(failure -> !(failure instanceof StorageNotReadyException))
                .ifPresent(failure -> error(namespace, "cannot be served: " + Failures.describe(failure)));
        NamespaceStorage old = predecessorOf(opened);
        // To a host, other storage under the same identifiers is the same disk, and a disk never shrinks.
        if (old != null && hasConfiguredIds(namespace) && hasSameIdentifiers(old.config(), namespace)) {
            long oldBytes = old.backend().orElseThrow().sizeBytes();
            opened.backend()
                    .map(backend -> Math.max(backend.sizeBytes(), namespace.minSizeBytes()))
                    .filter(newBytes -> newBytes < oldBytes)
                    .ifPresent(newBytes -> refuseToShrink(namespace, oldBytes, newBytes));
        }
    }

    /** Checks the storage and the identifiers of the whole desired state, by the rules that the target has for each put. */
    private void checkIdentities() {
        IdentityIndex index = new IdentityIndex();
        for (SubsystemConfig subsystem : desired.subsystems()) {
            List<NamespaceIdentity> before = new ArrayList<>();
            List<NamespaceIdentity> after = new ArrayList<>();
            for (NamespaceConfig namespace : subsystem.namespaces()) {
                after.add(identityOf(namespace, storageOf(namespace)));
                NamespaceStorage old = served.get(namespace.name());
                if (old != null && hasConfiguredIds(old.config())) {
                    before.add(identityOf(old.config(), old));
                }
            }
            Map<Integer, String> problems = new HashMap<>(NamespaceIdentity.findMisplacedIds(before, after));
            problems.putAll(index.findDuplicates(after));
            index.put(subsystem.nqn(), after);
            for (NamespaceConfig namespace : subsystem.namespaces()) {
                Optional.ofNullable(problems.get(namespace.nsid()))
                        .ifPresent(problem -> errors.add(placeOf(namespace) + problem));
            }
        }
    }

    /** Storage that was waiting already is known only by its key, so that a fault of its own refuses no other change. */
    private NamespaceIdentity identityOf(NamespaceConfig namespace, NamespaceStorage storage) {
        boolean wasWaiting = !storage.isServed() && current.get(namespace.storageKey()) == storage;
        return new NamespaceIdentity(
                namespace.nqn(),
                namespace.nsid(),
                new NamespaceIds(
                        namespace.uuid().orElse(null), namespace.nguid().orElse(null), 0),
                storage.backend()
                        .filter(_ -> !wasWaiting)
                        .map(Backend::identity)
                        .orElseGet(namespace::storageKey));
    }

    /**
     * Extends storage to its configured size, and takes up the size of storage that has grown by itself. This cannot be
     * undone, so it follows validation. A failure here stops no other change, since the reload may be revoking a host.
     */
    void growStorage() {
        if (!dryRun) {
            extendAdded();
        }
        kept.forEach(this::grow);
    }

    private void extendAdded() {
        List<CompletableFuture<?>> extending = new ArrayList<>();
        for (NamespaceStorage storage : added) {
            boolean open = storage.backend().isPresent();
            CompletableFuture<?> extended = storage.startExtending();
            if (open) {
                extending.add(extended);
            } else if (!storage.probed().isDone()) {
                storage.markWaiting("its storage does not answer");
            }
        }
        Futures.awaitAll(extending, OPENING_TIME);
        added.forEach(this::checkOpened);
    }

    private void grow(Kept stays) {
        String name = stays.namespace().name();
        try {
            long foundBytes = StorageCalls.result(stays.check().sizeBytes());
            long wantedBytes = Math.max(foundBytes, stays.namespace().minSizeBytes());
            if (foundBytes < stays.servedBytes()) {
                errors.add(name + " cannot shrink from " + stays.servedBytes() + " to " + foundBytes
                        + " bytes, yet its storage has: restore the storage, or remove the namespace and add it again");
            } else if (wantedBytes > stays.servedBytes()) {
                if (!dryRun) {
                    CompletableFuture<?> growing =
                            StorageCalls.start(() -> stays.backend().grow(wantedBytes));
                    Futures.awaitAll(List.of(growing), GROWING_TIME);
                    StorageCalls.result(growing);
                }
                changes.add("grow " + name + " from " + stays.servedBytes() + " to " + wantedBytes + " bytes");
            }
        } catch (IOException e) {
            (stays.check().sizeBytes().isDone() ? errors : warnings).add(name + " keeps its size: " + e.getMessage());
        }
    }

    /** Lists the changes for the result, and warns of those that need a restart. */
    void describeChanges(Config before, Config.Settings settingsAtStart) {
        ConfigDiff.between(settingsAtStart, desired.settings())
                .forEach(change -> warnings.add("only a restart changes " + change));
        changes.addAll(ConfigDiff.between(before, desired));
        for (NamespaceStorage replacement : replacements) {
            NamespaceConfig namespace = replacement.config();
            changes.add(
                    "serve the storage that is now at " + namespace.storage().backend() + " as " + namespace.name()
                            + ", which hosts take for another disk");
        }
    }

    /** Warns of what is still waiting, closing or failing after the change. */
    void warnOfUnfinished(TargetStatus status) {
        for (TargetStatus.ListenerStatus listener : status.listeners()) {
            listener.problem().ifPresent(why -> warnings.add("waiting for " + listener.uri() + ": " + why));
        }
        for (NamespaceStorage storage : storageByKey.values()) {
            String name = storage.config().name();
            storage.problem().ifPresent(why -> warnings.add("waiting for " + name + ": " + why));
        }
        for (TargetStatus.NamespaceStatus namespace : status.namespaces()) {
            String name = NamespaceConfig.name(namespace.subsystemNqn(), namespace.nsid());
            if (namespace.closing()) {
                warnings.add(name + " is no longer served, and closes when its storage is done");
            } else {
                namespace.flushFailure().ifPresent(failure -> warnings.add(name + " cannot be flushed: " + failure));
            }
        }
    }

    NamespaceStorage storageOf(NamespaceConfig namespace) {
        return Objects.requireNonNull(storageByKey.get(namespace.storageKey()));
    }

    ReloadResult refusal() {
        return new ReloadResult(dryRun, Outcome.REFUSED, List.of(), warnings, errors);
    }

    ReloadResult result() {
        return new ReloadResult(
                dryRun, errors.isEmpty() ? Outcome.APPLIED : Outcome.PARTLY_APPLIED, changes, warnings, errors);
    }

    /** The storage that is served now under the nsid that this one is to get. */
    private @Nullable NamespaceStorage predecessorOf(NamespaceStorage next) {
        return served.get(next.config().name());
    }

    private static boolean hasConfiguredIds(NamespaceConfig namespace) {
        return namespace.uuid().isPresent() && namespace.nguid().isPresent();
    }

    private static boolean hasSameIdentifiers(NamespaceConfig first, NamespaceConfig other) {
        return first.nsid() == other.nsid()
                && first.uuid().equals(other.uuid())
                && first.nguid().equals(other.nguid());
    }

    private void refuseToShrink(NamespaceConfig namespace, long fromBytes, long toBytes) {
        error(
                namespace,
                "cannot shrink from " + fromBytes + " to " + toBytes + " bytes, since hosts may have data there");
    }

    private void error(NamespaceConfig namespace, String message) {
        errors.add(placeOf(namespace) + namespace.name() + " " + message);
    }

    private String placeOf(NamespaceConfig namespace) {
        return desired.file()
                .map(file -> file + ":" + desired.lineOf(namespace) + ": ")
                .orElse("");
    }
}
