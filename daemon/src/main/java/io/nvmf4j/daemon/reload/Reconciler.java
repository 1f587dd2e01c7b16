package io.nvmf4j.daemon.reload;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.daemon.config.Config;
import io.nvmf4j.daemon.config.NamespaceConfig;
import io.nvmf4j.daemon.config.SubsystemConfig;
import io.nvmf4j.daemon.storage.NamespaceStorage;
import io.nvmf4j.daemon.storage.StorageNotReadyException;
import io.nvmf4j.daemon.storage.StorageOpener;
import io.nvmf4j.daemon.text.Failures;
import io.nvmf4j.target.Target;
import java.io.Closeable;
import java.io.IOException;
import java.time.Duration;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;

/**
 * Keeps a target in a desired state. {@link #start} serves the first state, {@link #apply} changes to another, and a retry
 * in the background serves missing storage once it appears. {@link ReloadPlan} decides what a change does, and
 * {@link TargetUpdater} makes the calls on the target.
 *
 * <p>Thread-safe. While it holds its lock, it waits for storage only for a bounded time.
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
    private volatile Map<String, NamespaceStorage> storageByKey;

    private volatile boolean closed;
    private boolean retryScheduled;

    private Reconciler(Config config, Target.Builder builder, StorageOpener opener) throws IOException {
        this.config = config;
        this.settingsAtStart = config.settings();
        this.opener = opener;
        this.storageByKey = new LinkedHashMap<>();
        for (NamespaceConfig namespace : config.namespaces().toList()) {
            storageByKey.put(namespace.storageKey(), new NamespaceStorage(namespace, opener));
        }
        try {
            openAtStart(storageByKey.values());
            this.updater = new TargetUpdater(config, storageByKey, builder.drainTime(DRAIN_TIME), opener);
        } catch (IOException | RuntimeException e) {
            storageByKey.values().forEach(NamespaceStorage::abandon);
            throw e;
        }
    }

    /** Opens the storage and starts the target. The builder has the settings that only a restart can change. */
    public static Reconciler start(Config config, Target.Builder builder, StorageOpener opener) throws IOException {
        Reconciler reconciler = new Reconciler(config, builder, opener);
        reconciler.scheduleRetry();
        return reconciler;
    }

    /**
     * Storage that the command line names must open. Other storage is left waiting, but the start fails if none opens and
     * some has a fault other than being missing.
     */
    private static void openAtStart(Collection<NamespaceStorage> all) throws IOException {
        for (NamespaceStorage storage : all) {
            if (storage.config().fromCommandLine()) {
                storage.openNow();
            }
        }
        Futures.awaitAll(all.stream().map(NamespaceStorage::tryOpen).toList(), OPENING_TIME_AT_START);
        if (all.stream().allMatch(storage -> storage.backend().isEmpty())) {
            for (NamespaceStorage storage : all) {
                Throwable failure = storage.failure().orElse(null);
                if (failure != null && !(failure instanceof StorageNotReadyException)) {
                    throw new IOException(storage.config().name() + ": " + Failures.describe(failure), failure);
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
        return List.copyOf(storageByKey.values());
    }

    /**
     * Validates the whole desired state, then applies its difference from the current one. If validation fails, nothing has
     * changed. A dry run only reports what would change.
     */
    public synchronized ReloadResult apply(Config desired, boolean dryRun) {
        ReloadPlan plan = new ReloadPlan(storageByKey, desired, opener, updater.sizes, dryRun);
        try {
            if (!plan.validate(target(), config)) {
                return plan.refusal();
            }
            plan.describeChanges(config, settingsAtStart);
            plan.growStorage();
            if (!dryRun) {
                commit(desired, plan);
                serveReplacements(plan);
                plan.warnOfUnfinished(target().status());
            }
            plan.describeReplacements();
        } catch (IOException | RuntimeException e) {
            plan.errors.add(Failures.describe(e));
        } finally {
            abandonUnused(plan.storageByKey);
        }
        return plan.result();
    }

    /** Makes the desired state the current one, even if the target then refuses a part of it. */
    private void commit(Config desired, ReloadPlan plan) {
        Config before = config;
        Map<String, NamespaceStorage> storageBefore = storageByKey;
        for (NamespaceConfig namespace : desired.namespaces().toList()) {
            plan.storageOf(namespace).configure(namespace);
        }
        plan.replacements.forEach(storage -> updater.sizes.forget(storage.config()));
        config = desired;
        storageByKey = plan.storageByKey;
        abandonUnused(storageBefore);
        plan.errors.addAll(updater.update(before, desired, storageByKey));
        scheduleRetry();
    }

    /** Opens the storage that was found at the path of served storage, now that the old storage has been removed. */
    private void serveReplacements(ReloadPlan plan) {
        Futures.awaitAll(
                plan.replacements.stream().map(NamespaceStorage::tryOpen).toList(), ReloadPlan.OPENING_TIME);
        serveOpened(plan.replacements);
        for (NamespaceStorage storage : plan.replacements) {
            if (!storage.isServed()) {
                String why = storage.isOpening()
                        ? "its storage does not answer"
                        : storage.problem().orElseThrow();
                plan.errors.add(storage.config().name() + " was replaced, and cannot be served: " + why);
                if (!storage.needsRetry()) {
                    storage.abandon();
                    storage.markWaiting(why + " (reload to try again)");
                }
            }
        }
    }

    /** Abandons those of the candidates that are not part of the current state. */
    private void abandonUnused(Map<String, NamespaceStorage> candidates) {
        candidates.forEach((key, storage) -> {
            if (storageByKey.get(key) != storage) {
                storage.abandon();
            }
        });
    }

    private List<NamespaceStorage> waiting() {
        return storageByKey.values().stream()
                .filter(storage -> !closed && storage.needsRetry())
                .toList();
    }

    /** While no storage is waiting, nothing runs in the background. */
    private synchronized void scheduleRetry() {
        List<NamespaceStorage> waiting = waiting();
        waiting.forEach(NamespaceStorage::markWaitingIfFailed);
        if (!retryScheduled && !waiting.isEmpty()) {
            retryScheduled = true;
            CompletableFuture.delayedExecutor(
                            RETRY_DELAY.toMillis(),
                            TimeUnit.MILLISECONDS,
                            Platform.system().blocking())
                    .execute(this::retry);
        }
    }

    /** Waits for the attempts without the lock, so that hung storage does not delay a reload. */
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
        candidates.forEach(NamespaceStorage::markWaitingIfFailed);
        Map<String, List<NamespaceStorage>> openByNqn = candidates.stream()
                .filter(storage -> storage.backend().isPresent())
                .collect(Collectors.groupingBy(storage -> storage.config().nqn()));
        for (SubsystemConfig subsystem : config.subsystems()) {
            List<NamespaceStorage> open = openByNqn.get(subsystem.nqn());
            if (open != null) {
                try {
                    updater.putSubsystem(subsystem, storageByKey);
                } catch (IOException | RuntimeException e) {
                    open.stream()
                            .filter(storage -> !storage.isServed())
                            .forEach(storage -> storage.markWaiting(Failures.describe(e)));
                }
            }
        }
    }

    @Override
    public void close() throws IOException {
        closed = true;
        synchronized (this) {
            storageByKey.values().forEach(NamespaceStorage::abandon);
        }
        target().close();
    }
}
