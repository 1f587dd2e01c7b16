package io.nvmf4j.target.internal.nvm;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.channel.BackendChannel;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.backends.channel.RestartIdentity;
import io.nvmf4j.backends.channel.SharedStorage;
import io.nvmf4j.backends.worker.BackendChannels;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.log.QuietLog;
import io.nvmf4j.core.os.Clock;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.target.internal.queue.PollGroup;
import io.nvmf4j.target.internal.spec.DerivedIds;
import io.nvmf4j.target.internal.spec.NamespacePolicy;
import io.nvmf4j.target.internal.spec.NamespaceSpec;
import io.nvmf4j.target.internal.state.CacheEpoch;
import io.nvmf4j.target.internal.stats.BackendStats;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A namespace that is being served. The control reactor opens and closes it, and every poll group reads it. */
public final class TargetNamespace {
    private static final System.Logger LOG = System.getLogger(TargetNamespace.class.getPackageName());

    public final String subsystemNqn;
    public final NamespaceSpec spec;
    public final int anaGroup;
    public final int blockShift;
    public final boolean readOnly;
    public final CacheEpoch epoch;
    public final OrphanedWrites orphans;
    public final Reservations reservations;
    public final BackendStats stats;

    /** One for each poll group. */
    final List<RangeLockTable> lockTables;

    /** The backend, if other targets have it open too. */
    public final @Nullable SharedStorage shared;

    /** It only grows, and only after the backend has grown. */
    public volatile long blockCount;

    private final String name;
    private final Executor blocking;
    private final @Nullable NamespaceChannel[] channels;
    private final QuietLog failures;
    private @Nullable NamespacePolicy limitedBy;
    private CompletableFuture<Void> endingEpoch = Futures.done();

    /**
     * Loads the namespace's stored state, and so may block. If it replaces a namespace on the same backend, commands of both
     * run for a while, so the two share their range locks, orphaned writes and statistics.
     *
     * @param before the namespaces that it may replace
     */
    public TargetNamespace(
            String nqn,
            NamespaceSpec spec,
            List<TargetNamespace> before,
            @Nullable Path stateDirectory,
            List<PollGroup> pollGroups,
            Reactor control,
            Platform platform)
            throws IOException {
        Backend backend = spec.backend();
        TargetNamespace replaced = before.stream()
                .filter(old -> old.spec.backend().equals(backend))
                .findFirst()
                .orElse(null);
        this.subsystemNqn = nqn;
        this.spec = spec;
        this.name = "namespace " + spec.nsid() + " of " + nqn;
        this.blocking = platform.blocking();
        this.epoch = CacheEpoch.load(backend, stateDirectory, platform.random());
        this.reservations = Reservations.load(
                spec, before.stream().map(old -> old.reservations).toList(), stateDirectory, control, blocking);
        this.stats = replaced != null ? replaced.stats : new BackendStats(pollGroups.size());
        this.orphans = replaced != null ? replaced.orphans : new OrphanedWrites();
        this.lockTables = replaced != null
                ? replaced.lockTables
                : pollGroups.stream().map(RangeLockTable::new).toList();
        this.anaGroup = spec.anaGroup();
        this.blockShift = Integer.numberOfTrailingZeros(backend.blockSize());
        this.blockCount = backend.sizeBytes() >>> blockShift;
        this.readOnly = backend.readOnly();
        this.shared = backend instanceof SharedStorage storage ? storage : null;
        this.failures = new QuietLog(this::logOffReactor, Clock.SYSTEM);
        this.channels = new NamespaceChannel[pollGroups.size()];
    }

    /** Opens a channel on each poll group. After a failure the namespace must still be closed. */
    public CompletableFuture<Void> open(List<PollGroup> all) {
        return Futures.all(all.stream()
                .map(pollGroup -> Futures.run(pollGroup.reactor, () -> {
                    BackendChannel backend =
                            BackendChannels.open(spec.backend(), pollGroup.reactor, pollGroup.memory.main);
                    channels[pollGroup.index] = new NamespaceChannel(this, pollGroup, backend);
                    orphans.watch(channel(pollGroup));
                })));
    }

    /** Closes the channels once their commands have ended. Call it when new commands can no longer find the namespace. */
    public CompletableFuture<Void> close() {
        return Futures.all(openChannels().map(channel -> Futures.on(channel.pollGroup.reactor, channel::close)));
    }

    /** A flush on any one channel covers the writes of all. */
    public CompletableFuture<Void> flush() {
        Stream<NamespaceChannel> one =
                readOnly ? Stream.empty() : openChannels().limit(1);
        return Futures.all(one.map(channel -> Futures.on(channel.pollGroup.reactor, channel::flush)));
    }

    /** Applies these rate limits, in place of those in {@link #spec}, from each poll group's next turn. */
    public void setRateLimits(NamespacePolicy policy, long nowNanos) {
        if (!policy.equals(limitedBy)) {
            limitedBy = policy;
            RateLimit limit = RateLimit.of(policy, nowNanos);
            openChannels()
                    .forEach(channel -> channel.pollGroup.reactor.execute(() -> channel.throttle.setLimit(limit)));
        }
    }

    NamespaceChannel channel(PollGroup pollGroup) {
        return Objects.requireNonNull(channels[pollGroup.index]);
    }

    public boolean isAccessible() {
        return shared == null || shared.isAccessible();
    }

    public Optional<String> flushFailure() {
        return BackendChannels.flushFailure(spec.backend());
    }

    /** Completes once the writes that the backend has now have ended. */
    public CompletableFuture<Void> drainWrites() {
        return Futures.all(lockTables.stream().map(locks -> {
            CompletableFuture<Void> drained = new CompletableFuture<>();
            locks.pollGroup.reactor.execute(
                    () -> locks.await(new RangeLockTable.Barrier(() -> drained.complete(null))));
            return drained;
        }));
    }

    public long sizeBytes() {
        return blockCount << blockShift;
    }

    /** Takes the backend's size if that is larger, and says whether it was. */
    public boolean grow() {
        long blocks = spec.backend().sizeBytes() >>> blockShift;
        if (blocks <= blockCount) {
            return false;
        }
        blockCount = blocks;
        return true;
    }

    /** Whether a range lies inside. The first block is unsigned. */
    boolean contains(long firstBlock, long count) {
        return firstBlock >= 0 && firstBlock <= blockCount - count;
    }

    public long delayedCommands() {
        return openChannels().mapToLong(channel -> channel.throttle.delayed).sum();
    }

    /** Identifies the exclusive lock that the backend holds on its storage, or is zero. */
    public UUID storageLock() {
        String lock = spec.backend() instanceof RestartIdentity storage ? storage.lockIdentity() : "";
        return lock.isEmpty() ? new UUID(0, 0) : DerivedIds.of("lock", lock);
    }

    /** Logs on another thread. Repeats are dropped even at debug level, or each failed command would take a thread. */
    private void logOffReactor(Level level, String line) {
        if (level != Level.DEBUG) {
            blocking.execute(() -> LOG.log(level, line));
        }
    }

    /**
     * Logs a failed operation; poll groups call it. After a failed sync, the future completes only once the cache epoch
     * has ended in the state directory, so that a restart cannot hide the loss.
     */
    synchronized CompletableFuture<Void> onFailure(Operation operation, boolean wasSync, int errno) {
        boolean syncFailed = wasSync && (operation == Operation.FLUSH || !onlyLackedSpace(errno));
        if (syncFailed && endingEpoch.isDone()) { // Concurrent failures share one task, or each would take a thread.
            endingEpoch = Futures.run(blocking, epoch::end);
        }
        String what = operation.name().toLowerCase(Locale.ROOT).replace('_', ' ');
        failures.problem(Level.ERROR, name + ": a " + what + " failed: " + Errno.describe(errno), "");
        return syncFailed ? endingEpoch : Futures.done();
    }

    /**
     * Whether a durable write failed for lack of space before its sync began, so that no earlier write was lost. A sync
     * can lack space too. A backend that cannot tell has no stored epoch, and must itself keep failing flushes once it
     * has lost data.
     */
    private boolean onlyLackedSpace(int errno) {
        return (errno == Errno.ENOSPC || errno == Errno.EDQUOT)
                && !(spec.backend() instanceof RestartIdentity storage && storage.mayHaveLostWrites());
    }

    private Stream<NamespaceChannel> openChannels() {
        return Arrays.stream(channels).filter(Objects::nonNull);
    }

    @Override
    public String toString() {
        return name;
    }
}
