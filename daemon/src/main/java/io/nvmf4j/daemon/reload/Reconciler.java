package io.nvmf4j.daemon.reload;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.daemon.config.Config;
import io.nvmf4j.daemon.config.ConfigDiff;
import io.nvmf4j.daemon.config.NamespaceConfig;
import io.nvmf4j.daemon.config.SubsystemConfig;
import io.nvmf4j.daemon.storage.NamespaceStorage;
import io.nvmf4j.daemon.storage.StorageNotReadyException;
import io.nvmf4j.daemon.storage.StorageOpener;
import io.nvmf4j.daemon.text.Failures;
import io.nvmf4j.target.Target;
import io.nvmf4j.target.TargetStatus;
import io.nvmf4j.target.TargetStatus.NamespaceStatus;
import java.io.Closeable;
import java.io.IOException;
import java.time.Duration;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;

/**
 * Keeps a target in a desired state. It applies changes to that state, and serves missing storage once it appears.
 * Thread-safe. While it holds its lock, it waits for storage only for a bounded time.
 */
public final class Reconciler implements Closeable {
    /** Long, because a host that reconnects and finds a namespace missing gives it up. */
    private static final Duration OPENING_TIME_AT_START = Duration.ofSeconds(30);

    /** How long a change waits for removed storage to close. After that it closes in the background. */
    private static final Duration DRAIN_TIME = Duration.ofMillis(200);

    private static final Duration RETRY_DELAY = Duration.ofSeconds(1);

    private final TargetUpdater updater;
    private final StorageOpener opener;
    private final Config.Settings settingsAtStart;
    private volatile Config config;

    /** By {@link NamespaceConfig#storageKey}. A change replaces the map, and never alters it. */
    private volatile Map<String, NamespaceStorage> storage;

    private volatile boolean closed;
    private boolean retryScheduled;

    private Reconciler(
            Config config, Map<String, NamespaceStorage> storage, TargetUpdater updater, StorageOpener opener) {
        this.config = config;
        this.settingsAtStart = config.settings();
        this.storage = storage;
        this.updater = updater;
        this.opener = opener;
    }

    /** Opens the storage and starts the target. The builder has the settings that only a restart can change. */
    public static Reconciler start(Config config, Target.Builder builder, StorageOpener opener) throws IOException {
        Map<String, NamespaceStorage> storage = new LinkedHashMap<>();
        config.namespaces()
                .forEach(namespace -> storage.put(namespace.storageKey(), new NamespaceStorage(namespace, opener)));
        Reconciler reconciler;
        try {
            openAtStart(storage.values());
            reconciler = new Reconciler(
                    config, storage, new TargetUpdater(config, storage, builder.drainTime(DRAIN_TIME), opener), opener);
        } catch (IOException | RuntimeException e) {
            storage.values().forEach(NamespaceStorage::abandon);
            throw e;
        }
        reconciler.scheduleRetry();
        return reconciler;
    }

    /** Strict storage must open. Other storage is waited for, unless none opens and some is worse than missing. */
    private static void openAtStart(Collection<NamespaceStorage> all) throws IOException {
        for (NamespaceStorage one : all) {
            if (one.config().strict()) {
                one.openNow();
            }
        }
        Futures.awaitAll(all.stream().map(NamespaceStorage::tryOpen).toList(), OPENING_TIME_AT_START);
        if (all.stream().allMatch(one -> one.backend().isEmpty())) {
            for (NamespaceStorage one : all) {
                Throwable failure = one.failure().orElse(null);
                if (failure != null && !(failure instanceof StorageNotReadyException)) {
                    throw new IOException(one.config().name() + ": " + Failures.describe(failure), failure);
                }
            }
        }
    }

    public Target target() {
        return updater.target;
    }

    /** The desired state that was last accepted. It never waits. */
    public Config config() {
        return config;
    }

    /** The storage of each configured namespace, served or not. It never waits. */
    public List<NamespaceStorage> storage() {
        return List.copyOf(storage.values());
    }

    /**
     * Validates the whole desired state, then applies its difference from the current one. If validation fails, nothing has
     * changed. A dry run only reports what would change.
     */
    public synchronized ReloadResult apply(Config desired, boolean dryRun) {
        ReloadPlan plan = new ReloadPlan(storage, desired, opener, dryRun);
        try {
            if (!plan.validate(target())) {
                return plan.refusal();
            }
            describe(desired, plan);
            plan.growStorage();
            if (!dryRun) {
                commit(desired, plan);
                serveReplacements(plan);
                warnOfUnfinished(plan.warnings);
            }
        } catch (IOException | RuntimeException e) {
            plan.errors.add(Failures.describe(e));
        } finally {
            abandonUnused(plan.storage);
        }
        return plan.result();
    }

    private void describe(Config desired, ReloadPlan plan) {
        ConfigDiff.between(settingsAtStart, desired.settings())
                .forEach(change -> plan.warnings.add("only a restart changes " + change));
        plan.changes.addAll(ConfigDiff.between(config, desired));
        for (NamespaceStorage one : plan.replacements) {
            plan.changes.add(
                    "serve the storage that is now at " + one.config().storage().backend() + " as "
                            + one.config().name() + ", which hosts take for another disk");
        }
    }

    private void commit(Config desired, ReloadPlan plan) {
        Config before = config;
        Map<String, NamespaceStorage> storageBefore = storage;
        desired.namespaces()
                .forEach(namespace -> Objects.requireNonNull(plan.storage.get(namespace.storageKey()))
                        .configure(namespace));
        config = desired;
        storage = plan.storage;
        abandonUnused(storageBefore);
        plan.errors.addAll(updater.update(before, desired, storage));
        scheduleRetry();
    }

    private void serveReplacements(ReloadPlan plan) {
        Futures.awaitAll(
                plan.replacements.stream().map(NamespaceStorage::tryOpen).toList(), ReloadPlan.OPENING_TIME);
        serveOpened(plan.replacements);
        for (NamespaceStorage one : plan.replacements) {
            if (one.config().strict() && !one.isServed()) {
                plan.errors.add(
                        one.isOpening()
                                ? "its storage does not answer"
                                : one.problem().orElseThrow());
                one.abandon();
                one.markWaiting("its storage was replaced, and a reload must open the new one");
            }
        }
    }

    private void warnOfUnfinished(List<String> warnings) throws IOException {
        TargetStatus status = target().status();
        status.listeners()
                .forEach(listener -> listener.problem()
                        .ifPresent(problem -> warnings.add("waiting for " + listener.uri() + ": " + problem)));
        storage.values()
                .forEach(one -> one.problem()
                        .ifPresent(problem ->
                                warnings.add("waiting for " + one.config().name() + ": " + problem)));
        for (NamespaceStatus namespace : status.namespaces()) {
            String name = NamespaceConfig.name(namespace.subsystemNqn(), namespace.nsid());
            if (namespace.closing()) {
                warnings.add(name + " is no longer served, and closes when its storage is done");
            } else {
                namespace.flushFailure().ifPresent(failure -> warnings.add(name + " cannot be flushed: " + failure));
            }
        }
    }

    /** Abandons those of the candidates that are not part of the current state. */
    private void abandonUnused(Map<String, NamespaceStorage> candidates) {
        candidates.forEach((key, one) -> {
            if (storage.get(key) != one) {
                one.abandon();
            }
        });
    }

    /** The storage that is not served, and that a retry should open. */
    private List<NamespaceStorage> waiting() {
        return storage.values().stream()
                .filter(one -> !closed && !one.isServed() && !one.config().strict())
                .toList();
    }

    /** While no storage is waiting, nothing runs in the background. */
    private synchronized void scheduleRetry() {
        List<NamespaceStorage> waiting = waiting();
        noteFailures(waiting);
        if (!retryScheduled && !waiting.isEmpty()) {
            retryScheduled = true;
            CompletableFuture.delayedExecutor(
                            RETRY_DELAY.toMillis(),
                            TimeUnit.MILLISECONDS,
                            Platform.system().blocking())
                    .execute(this::retry);
        }
    }

    private void retry() {
        List<? extends CompletableFuture<?>> attempts;
        synchronized (this) {
            attempts = waiting().stream().map(NamespaceStorage::tryOpen).toList();
        }
        Futures.awaitAll(attempts, RETRY_DELAY);
        synchronized (this) {
            retryScheduled = false;
            serveOpened(waiting());
            scheduleRetry();
        }
    }

    /** Serves those of the candidates whose attempt to open has succeeded. */
    private void serveOpened(List<NamespaceStorage> candidates) {
        noteFailures(candidates);
        Map<String, List<NamespaceStorage>> openByNqn = candidates.stream()
                .filter(one -> one.backend().isPresent())
                .collect(Collectors.groupingBy(one -> one.config().nqn()));
        for (SubsystemConfig subsystem : config.subsystems()) {
            List<NamespaceStorage> open = openByNqn.get(subsystem.nqn());
            if (open != null) {
                try {
                    updater.putSubsystem(subsystem, storage);
                } catch (IOException | RuntimeException e) {
                    open.stream().filter(one -> !one.isServed()).forEach(one -> one.markWaiting(Failures.describe(e)));
                }
            }
        }
    }

    private static void noteFailures(List<NamespaceStorage> candidates) {
        candidates.forEach(one -> one.failure().map(Failures::describe).ifPresent(one::markWaiting));
    }

    @Override
    public void close() throws IOException {
        closed = true;
        synchronized (this) {
            storage.values().forEach(NamespaceStorage::abandon);
        }
        target().close();
    }
}
