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
 * Until storage is extended, abandoning the new storage undoes all that it has done. The thread that reloads owns it.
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

    /** Errors that refuse nothing. They are reported only if validation passes. */
    private final List<String> unusableReplacements = new ArrayList<>();

    private final List<String> changes = new ArrayList<>();
    private final List<String> warnings = new ArrayList<>();
    private final Map<String, NamespaceStorage> current;
    private final Config desired;
    private final StorageOpener opener;
    private final DiskSizes sizes;
    private final boolean dryRun;

    /** The storage that is served now, by {@link NamespaceConfig#name}. */
    private final Map<String, NamespaceStorage> served = new HashMap<>();

    private final List<Kept> kept = new ArrayList<>();

    /** The new storage that this plan opens. */
    private final List<NamespaceStorage> added = new ArrayList<>();

    ReloadPlan(
            Map<String, NamespaceStorage> current,
            Config desired,
            StorageOpener opener,
            DiskSizes sizes,
            boolean dryRun) {
        this.current = current;
        this.desired = desired;
        this.opener = opener;
        this.sizes = sizes;
        this.dryRun = dryRun;
        current.values().stream()
                .filter(NamespaceStorage::isServed)
                .forEach(storage -> served.put(storage.config().name(), storage));
    }

    /** Returns whether the desired state can be applied. Unless this is a dry run, the new storage is then open. */
    boolean validate(Target target, Config before) throws IOException {
        matchStorage(target.status());
        String place = desired.file().map(file -> file + ": ").orElse("");
        ListenerCheck.fixedSettings(before.listeners(), desired.listeners())
                .forEach(fixed -> errors.add(place + fixed));
        ListenerCheck.takenPorts(desired.listeners(), target.listeners()).forEach(taken -> errors.add(place + taken));
        if (!dryRun && errors.isEmpty()) {
            openAdded();
        }
        checkIdentities();
        List<NamespaceConfig> successors =
                desired.namespaces().filter(this::takesServedNsid).toList();
        if (errors.isEmpty()) {
            checkSuccessors(successors);
        }
        if (!dryRun && errors.isEmpty()) {
            // Extending can fail too. It comes last, since it cannot be undone.
            List<NamespaceStorage> opened = added.stream()
                    .filter(storage -> takesServedNsid(storage.config()))
                    .toList();
            extend(opened);
            checkSuccessors(opened.stream().map(NamespaceStorage::config).toList());
        }
        boolean valid = errors.isEmpty();
        if (valid) {
            errors.addAll(unusableReplacements);
        }
        return valid;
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
        Map<String, NamespaceStorage> usable = findReplacements(checks);
        for (NamespaceConfig namespace : desired.namespaces().toList()) {
            NamespaceStorage chosen = current.get(namespace.storageKey());
            StorageCheck check = checks.get(namespace.storageKey());
            NamespaceStorage replacement = usable.get(namespace.storageKey());
            if (replacement != null) {
                chosen = replacement;
                replacements.add(chosen);
            } else if (chosen != null && check != null) {
                Backend backend = chosen.backend().orElseThrow();
                long bytes = servedBytes.getOrDefault(chosen.config().name(), backend.sizeBytes());
                keep(chosen.config(), new Kept(namespace, backend, bytes, check));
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

    /**
     * Returns the usable storage that is in the place of served storage, by storage key. If what is there is not usable,
     * the old storage stays open, and the rest of the change goes on, since the reload may be revoking a host.
     */
    private Map<String, NamespaceStorage> findReplacements(Map<String, StorageCheck> checks) {
        Map<NamespaceStorage, CompletableFuture<Long>> inspections = new LinkedHashMap<>();
        for (NamespaceConfig namespace : desired.namespaces().toList()) {
            StorageCheck check = checks.get(namespace.storageKey());
            // Storage from the command line is not served only if its replacement failed to open. It has no retry
            // in the background, so each reload tries again.
            if (check != null ? check.isReplaced() : namespace.fromCommandLine()) {
                NamespaceStorage found = new NamespaceStorage(namespace, opener);
                inspections.put(found, found.inspect(null));
            }
        }
        Futures.awaitAll(inspections.values(), OPENING_TIME);
        Map<String, NamespaceStorage> usable = new HashMap<>();
        inspections.forEach((found, inspection) -> {
            String key = found.config().storageKey();
            try {
                StorageCalls.result(inspection);
                usable.put(key, found);
            } catch (IOException e) {
                unusableReplacements.add(found.config().name()
                        + (checks.containsKey(key) ? " keeps its old storage" : " is not served")
                        + ", since what is now at its path cannot be used: " + e.getMessage()
                        + ". Correct that, and reload again");
            }
        });
        return usable;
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
            error(after, DiskSizes.cannotShrink(stays.servedBytes(), minBytes));
        }
        stays.check().lackOfRoom().ifPresent(failure -> error(after, "cannot grow: " + Failures.describe(failure)));
        if (!after.hasIdentifiersOf(before)) {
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
        added.forEach(this::checkOpened);
    }

    /** Reports a fault other than being missing. {@link #checkSuccessors} has the stricter rule for a served nsid. */
    private void checkOpened(NamespaceStorage opened) {
        opened.failure()
                .filter(failure -> !(failure instanceof StorageNotReadyException) && predecessorOf(opened) == null)
                .ifPresent(failure -> error(opened.config(), "cannot be served: " + Failures.describe(failure)));
    }

    /** Whether the namespace has the nsid of served storage that it gives up. */
    private boolean takesServedNsid(NamespaceConfig namespace) {
        NamespaceStorage old = served.get(namespace.name());
        return old != null && old != current.get(namespace.storageKey());
    }

    /** A served namespace is given up only for storage that is open, and that does not shrink its disk. */
    private void checkSuccessors(List<NamespaceConfig> successors) {
        Set<StorageConfig> open = served.values().stream()
                .map(storage -> storage.config().storage())
                .collect(Collectors.toSet());
        Map<NamespaceConfig, CompletableFuture<Long>> found = new LinkedHashMap<>();
        successors.forEach(namespace -> found.put(namespace, sizeOfSuccessor(namespace, open)));
        Futures.awaitAll(found.values(), OPENING_TIME);
        found.forEach((namespace, bytes) -> {
            try {
                sizes.findShrinkage(namespace, Math.max(StorageCalls.result(bytes), namespace.minSizeBytes()))
                        .ifPresent(problem -> error(namespace, problem));
            } catch (IOException e) {
                error(
                        namespace,
                        "keeps its storage, since the new one is not open: " + e.getMessage()
                                + ". Correct that, or reload with enabled = false first");
            }
        });
    }

    /** Storage that moves from another subsystem is open there, so it is only inspected, as new storage is in a dry run. */
    private CompletableFuture<Long> sizeOfSuccessor(NamespaceConfig namespace, Set<StorageConfig> open) {
        NamespaceStorage storage = storageOf(namespace);
        if (storage.backend().isPresent()) {
            return CompletableFuture.completedFuture(storage.backend().get().sizeBytes());
        } else if (open.contains(namespace.storage()) || (dryRun && added.contains(storage))) {
            return storage.inspect(served.get(namespace.name()));
        }
        String why = storage.isOpening()
                ? "it does not answer"
                : "another namespace waits for it, or has it with other settings";
        return CompletableFuture.failedFuture(storage.failure().orElseGet(() -> new IOException(why)));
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
                if (old != null && old.config().hasConfiguredIds()) {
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

    /**
     * Storage that was waiting before this reload is compared by its configured name, even if a retry has just opened it.
     * If it turns out to be storage that is served already, it goes on waiting, and the reload is not refused for it.
     */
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
            extend(added);
        }
        kept.forEach(this::grow);
    }

    private void extend(List<NamespaceStorage> opened) {
        List<CompletableFuture<?>> extending = new ArrayList<>();
        for (NamespaceStorage storage : opened) {
            boolean open = storage.backend().isPresent();
            CompletableFuture<?> extended = storage.startExtending();
            if (open) {
                extending.add(extended);
            } else if (!storage.probed().isDone()) {
                storage.markWaiting("its storage does not answer");
            }
        }
        Futures.awaitAll(extending, OPENING_TIME);
        opened.forEach(this::checkOpened);
    }

    private void grow(Kept stays) {
        String name = stays.namespace().name();
        try {
            long foundBytes = StorageCalls.result(stays.check().sizeBytes());
            long wantedBytes = Math.max(foundBytes, stays.namespace().minSizeBytes());
            if (foundBytes < stays.servedBytes()) {
                errors.add(name + " cannot shrink from " + stays.servedBytes() + " to " + foundBytes
                        + " bytes, yet its storage has: restore the storage, or "
                        + (desired.file().isPresent()
                                ? "remove the namespace and add it again"
                                : "restart the target"));
            } else if (wantedBytes > stays.servedBytes()) {
                if (!dryRun) {
                    CompletableFuture<?> growing =
                            StorageCalls.start(() -> stays.backend().grow(wantedBytes));
                    Futures.awaitAll(List.of(growing), GROWING_TIME);
                    StorageCalls.result(growing);
                }
                // This line takes the place of the one for the new setting, so that one edit counts as one change.
                changes.removeIf(line -> line.startsWith("change " + name + ": size from "));
                changes.add("grow " + name + " from " + stays.servedBytes() + " to " + wantedBytes + " bytes");
            }
        } catch (IOException e) {
            (stays.check().sizeBytes().isDone() ? errors : warnings).add(name + " keeps its size: " + e.getMessage());
        }
    }

    /** Lists the changes for the result, and warns of those that need a restart or discard data. */
    void describeChanges(Config before, Config.Settings settingsAtStart) {
        ConfigDiff.between(settingsAtStart, desired.settings())
                .forEach(change -> warnings.add("only a restart changes " + change));
        changes.addAll(ConfigDiff.between(before, desired));
        current.forEach((key, old) -> {
            if (old.isServed()
                    && old.config().storage().backend().startsWith("mem:")
                    && !storageByKey.containsKey(key)) {
                warnings.add(
                        old.config().name()
                                + " loses its contents, which are only in memory and do not follow it to another nsid or subsystem");
            }
        });
    }

    /** Lists the replacements that are now served, or that a dry run expects to be. */
    void describeReplacements() {
        for (NamespaceStorage replacement : replacements) {
            NamespaceConfig namespace = replacement.config();
            if (dryRun || replacement.isServed()) {
                changes.add("serve the storage that is now at "
                        + namespace.storage().backend() + " as " + namespace.name()
                        + ", which hosts take for another disk");
            }
        }
    }

    /** Warns of what is still waiting, closing or failing after the change. A disk that hosts have lost is an error. */
    void warnOfUnfinished(TargetStatus status) {
        for (TargetStatus.ListenerStatus listener : status.listeners()) {
            listener.problem().ifPresent(why -> warnings.add("waiting for " + listener.uri() + ": " + why));
        }
        for (NamespaceStorage storage : storageByKey.values()) {
            String name = storage.config().name();
            storage.problem().ifPresent(why -> {
                if (takesServedNsid(storage.config()) && added.contains(storage)) {
                    errors.add(name + " cannot be served from its new storage: " + why);
                } else {
                    warnings.add("waiting for " + name + ": " + why);
                }
            });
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

    private void error(NamespaceConfig namespace, String message) {
        errors.add(placeOf(namespace) + namespace.name() + " " + message);
    }

    private String placeOf(NamespaceConfig namespace) {
        return desired.file()
                .map(file -> file + ":" + desired.lineOf(namespace) + ": ")
                .orElse("");
    }
}
