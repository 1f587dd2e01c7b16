package io.nvmf4j.target.engine;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.backends.channel.RestartIdentity;
import io.nvmf4j.backends.channel.SharedStorage;
import io.nvmf4j.backends.worker.BackendChannels;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.log.QuietLog;
import io.nvmf4j.core.os.Clock;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.proto.AnaLog;
import java.lang.System.Logger.Level;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.BiConsumer;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A namespace that is being served. The control reactor opens and closes it, and every lane reads it. */
final class ServedNamespace {
    private static final System.Logger LOG = System.getLogger(ServedNamespace.class.getPackageName());

    final String subsystemNqn;
    final NamespaceSpec spec;
    final int anaGroup;
    final int blockShift;
    final boolean readOnly;
    final CacheEpoch epoch;
    final Orphans orphans;
    final Sharing sharing;

    /** The backend, if other targets have it open too. */
    final @Nullable SharedStorage shared;

    /** It only grows, and the backend has the room before it does. */
    volatile long blockCount;

    /** Set before the namespace opens. */
    Usage usage;

    private final String name;
    private final Executor blocking;
    private final @Nullable NamespaceLane[] lanes;
    private final QuietLog failures;
    private @Nullable NamespacePolicy limitedBy;
    private CompletableFuture<Void> endingEpoch = Futures.done();

    ServedNamespace(
            String nqn,
            NamespaceSpec spec,
            CacheEpoch epoch,
            Orphans orphans,
            Sharing sharing,
            int laneCount,
            Executor blocking) {
        Backend backend = spec.backend();
        this.subsystemNqn = nqn;
        this.spec = spec;
        this.usage = new Usage(laneCount);
        this.anaGroup = spec.anaGroup();
        this.blockShift = Integer.numberOfTrailingZeros(backend.blockSize());
        this.blockCount = backend.sizeBytes() >>> blockShift;
        this.readOnly = backend.readOnly();
        this.epoch = epoch;
        this.orphans = orphans;
        this.sharing = sharing;
        this.shared = backend instanceof SharedStorage storage ? storage : null;
        this.name = "namespace " + spec.nsid() + " of " + nqn;
        this.failures = new QuietLog(this::logOffLane, Clock.SYSTEM);
        this.blocking = blocking;
        this.lanes = new NamespaceLane[laneCount];
    }

    /** Opens a channel on each lane. After a failure it must still be closed. */
    CompletableFuture<Void> open(List<Lane> all) {
        return Futures.all(all.stream()
                .map(lane -> Futures.run(lane.reactor, () -> {
                    lanes[lane.index] = new NamespaceLane(
                            this, lane, BackendChannels.open(spec.backend(), lane.reactor, lane.pool.region));
                    orphans.watch(on(lane));
                })));
    }

    /** Closes the channels once their commands have ended. Call it when new commands can no longer find the namespace. */
    CompletableFuture<Void> close() {
        return Futures.all(openLanes().map(here -> onItsLane(here, NamespaceLane::close)));
    }

    CompletableFuture<Void> flush() {
        return readOnly
                ? Futures.done()
                : Futures.all(openLanes().limit(1).map(here -> onItsLane(here, NamespaceLane::flush)));
    }

    /** Puts these rate limits in force, whatever {@link #spec} says, from the next turn of each lane. */
    void limit(NamespacePolicy policy, long nowNanos) {
        if (!policy.equals(limitedBy)) {
            limitedBy = policy;
            RateLimit limit = RateLimit.of(policy, nowNanos);
            openLanes().forEach(here -> here.lane.reactor.execute(() -> here.throttle.use(limit)));
        }
    }

    NamespaceLane on(Lane lane) {
        return Objects.requireNonNull(lanes[lane.index]);
    }

    boolean isAccessible() {
        return shared == null || shared.isAccessible();
    }

    Optional<String> flushFailure() {
        return BackendChannels.flushFailure(spec.backend());
    }

    boolean canBeInspected() {
        return spec.backend() instanceof RestartIdentity;
    }

    /** Has the storage look for a loss that no command has met yet. It may block. */
    void inspect() {
        if (spec.backend() instanceof RestartIdentity storage
                && storage.flushFailure().isEmpty()) {
            storage.inspect();
        }
    }

    int anaState(Port port) {
        return isAccessible() ? port.anaState(anaGroup) : AnaLog.INACCESSIBLE;
    }

    long sizeBytes() {
        return blockCount << blockShift;
    }

    /** Takes the backend's size if that is larger, and says whether it was. */
    boolean grow() {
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

    long sum(ToLongFunction<NamespaceLane> counter) {
        return openLanes().mapToLong(counter).sum();
    }

    /** Names the lock that the backend holds, or is zero. */
    UUID storageLock() {
        String lock = spec.backend() instanceof RestartIdentity storage ? storage.lockIdentity() : "";
        return lock.isEmpty() ? new UUID(0, 0) : DerivedIds.of("lock", lock);
    }

    /** Repeats are dropped even at debug level, or each failed command would take a thread. */
    private void logOffLane(Level level, String line) {
        if (level != Level.DEBUG) {
            blocking.execute(() -> LOG.log(level, line));
        }
    }

    /** Called on a lane. The future completes once a failed sync is on record, so that no restart can hide it. */
    synchronized CompletableFuture<Void> onFailure(Operation operation, boolean wasSync, int errno) {
        boolean syncFailed = wasSync && (operation == Operation.FLUSH || !onlyLackedRoom(errno));
        if (syncFailed && endingEpoch.isDone()) { // Failures that come together share one, or each would take a thread.
            endingEpoch = Futures.run(blocking, epoch::end);
        }
        String what = operation.name().toLowerCase(Locale.ROOT).replace('_', ' ');
        failures.problem(Level.ERROR, name + ": a " + what + " failed: " + Errno.describe(errno), "");
        return syncFailed ? endingEpoch : Futures.done();
    }

    /**
     * Whether a durable write was refused before its sync, which can lack room too. A backend that cannot say has no epoch
     * that outlives it, and must itself keep failing flushes once it has lost data.
     */
    private boolean onlyLackedRoom(int errno) {
        return (errno == Errno.ENOSPC || errno == Errno.EDQUOT)
                && !(spec.backend() instanceof RestartIdentity storage && storage.mayHaveLostWrites());
    }

    private Stream<NamespaceLane> openLanes() {
        return Arrays.stream(lanes).filter(Objects::nonNull);
    }

    private static CompletableFuture<Void> onItsLane(
            NamespaceLane here, BiConsumer<NamespaceLane, CompletableFuture<Void>> action) {
        CompletableFuture<Void> done = new CompletableFuture<>();
        here.lane.reactor.execute(() -> action.accept(here, done));
        return done;
    }

    @Override
    public String toString() {
        return name;
    }
}
