package io.nvmf4j.initiator.internal;

import static java.util.concurrent.CompletableFuture.failedFuture;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.log.QuietLog;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.PathStatus;
import io.nvmf4j.initiator.PathStatus.State;
import io.nvmf4j.proto.Extension;
import io.nvmf4j.proto.NvmeUri;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The control side of one device: its paths, the identity that they must all show, and the lanes that use them. The
 * control reactor owns it. Other threads read {@link #shape}, {@link #statuses}, and what was fixed by the time it opened.
 */
final class PathGroup {
    static final System.Logger LOG = System.getLogger("io.nvmf4j.initiator");

    /** A target that goes away may end a queue that is connecting a moment before it ends the controller. */
    private static final Duration LOSS_GRACE = Duration.ofMillis(50);

    /** A lane of the blocking and future fronts, with the worker that steps it. */
    record SharedLane(LaneKeeper keeper, Worker worker) {}

    final Threads threads;
    final Options options;
    final DeviceMemory memory;
    final CacheLedger ledger;
    final Fencer fencer;
    final Announcer announcer;
    final List<SharedLane> shared = new ArrayList<>();

    volatile Shape shape = new Shape(0, 512, 0, true, Abilities.NONE);
    volatile List<PathStatus> statuses = List.of();

    /** How many of the shared lanes, from the first on, have a queue on every usable controller. */
    volatile int linkedLanes = 1;

    private final List<NvmeUri> addresses;
    private final List<Path> paths = new ArrayList<>();
    private final List<LaneKeeper> polled = new ArrayList<>();
    private final Map<Path, Long> replacements = new HashMap<>();
    private final Failovers failovers = new Failovers();
    private final QuietLog changes;
    private @Nullable Association original;
    private @Nullable Region staging;
    private long order;
    private boolean opened;
    private boolean impatient;

    PathGroup(Threads threads, NvmeUri address, Options options) {
        this.threads = threads;
        this.options = options;
        this.addresses = Stream.concat(
                        Stream.of(address), options.paths().stream().map(NvmeUri::of))
                .toList();
        this.memory = new DeviceMemory(threads);
        this.ledger =
                new CacheLedger(options.acceptLostCache(), loss -> threads.control.execute(() -> announceLoss(loss)));
        this.fencer = new Fencer(threads.control, options, threads.tuning.fencing(), this::publish);
        this.changes = new QuietLog(LOG::log, threads.control.clock());
        this.announcer = new Announcer(threads.tuning.callbacks());
        if (addresses.stream()
                                .map(NvmeUri::nqn)
                                .filter(Objects::nonNull)
                                .distinct()
                                .count()
                        > 1
                || addresses.stream()
                                .map(NvmeUri::nsid)
                                .filter(nsid -> nsid != 0)
                                .distinct()
                                .count()
                        > 1) {
            throw new IllegalArgumentException(
                    "all paths must name the same subsystem and namespace, but they are " + addresses);
        }
    }

    /** Tries each path in turn. It succeeds if one connects, and none leads elsewhere or is refused for good. */
    CompletableFuture<Void> open() {
        addresses.forEach(address -> paths.add(new Path(this, paths.size(), address)));
        Map<Path, Throwable> failures = new LinkedHashMap<>();
        CompletableFuture<Void> tried = Futures.done();
        for (Path path : paths) {
            tried = tried.thenCompose(_ -> path.connect().exceptionallyCompose(failure -> {
                failures.put(path, Futures.cause(failure));
                return Refusal.isFinal(failure) ? failedFuture(failure) : Futures.done();
            }));
        }
        CompletableFuture<Void> usable = tried.thenCompose(_ -> {
            if (failures.size() == paths.size()) {
                Throwable first = failures.values().iterator().next();
                failures.values().stream().skip(1).forEach(first::addSuppressed);
                return failedFuture(first);
            }
            opened = true;
            failures.forEach(Path::keepTrying);
            failures.keySet().stream()
                    .filter(path -> path.state() != State.FAILED)
                    .forEach(this::log);
            return Futures.done();
        });
        return Futures.orUndo(usable, () -> disconnect().thenCompose(_ -> memory.freeAll()));
    }

    NvmeUri name() {
        return complete(addresses.getFirst());
    }

    Region staging() {
        return Objects.requireNonNull(staging);
    }

    /** Null while the first shared lane is being made. */
    @Nullable
    StandIn standIn() {
        return shared.isEmpty()
                ? null
                : new StandIn(shared.getFirst().keeper().lane, shared.getFirst().worker());
    }

    long nextOrder() {
        return ++order;
    }

    /** Fills in the NQN and the namespace id, from the first controller or else from another path's address. */
    NvmeUri complete(NvmeUri address) {
        if (original != null) {
            return new NvmeUri(address.endpoint(), original.connection.nqn, original.namespace.nsid());
        }
        return new NvmeUri(
                address.endpoint(),
                addresses.stream()
                        .map(NvmeUri::nqn)
                        .filter(Objects::nonNull)
                        .findFirst()
                        .orElse(null),
                addresses.stream()
                        .mapToInt(NvmeUri::nsid)
                        .filter(nsid -> nsid != 0)
                        .findFirst()
                        .orElse(0));
    }

    /** Says how a namespace that a path shows differs from the one that was opened, or is null if it is that one. */
    @Nullable
    String mismatch(Path path, ControllerReport controller, Namespace seen) {
        if (original == null) {
            return null;
        }
        Namespace known = original.namespace;
        String remedy = ". Nothing is sent to it: open the device again if this is intended";
        if (!seen.ids.equals(known.ids)) {
            return seen.identity().equals(known.identity())
                    ? "this is another disk: its identifiers are " + seen.ids + ", and the device's are " + known.ids
                            + remedy
                    : "this is another disk: it has " + seen.identity() + ", and the device has " + known.identity()
                            + remedy;
        } else if (!known.hasIdentity() && !controller.serial().equals(original.controller.serial())) {
            return "this may be another disk: it has no identifier, and the serial number is "
                    + Text.quote(controller.serial()) + " instead of "
                    + Text.quote(original.controller.serial()) + remedy;
        } else if (seen.blockSize() != known.blockSize() || seen.metadataBytes() != known.metadataBytes()) {
            return "the namespace was formatted anew: its block size is " + seen.blockSize() + " bytes, and was "
                    + known.blockSize() + remedy;
        } else if (Extension.isAdvertised(controller.page) && wasReplaced(original, path, controller, seen)) {
            return "this is another disk: its storage was replaced while the target served it" + remedy;
        }
        return null;
    }

    /**
     * Each target keeps its own count, so a path is judged by the one that it showed last. A path that showed none while
     * the device was opening is judged by the first controller's.
     */
    private boolean wasReplaced(Association first, Path path, ControllerReport controller, Namespace seen) {
        long count = Extension.REPLACEMENTS.get(seen.page);
        boolean countsAlike = first.isOurs && (opened || first.instance() == Extension.INSTANCE.get(controller.page));
        if (count
                > replacements.getOrDefault(
                        path, countsAlike ? Extension.REPLACEMENTS.get(first.namespace.page) : count)) {
            return true;
        }
        replacements.put(path, count);
        return false;
    }

    /** Makes a new controller fit to carry I/O. */
    CompletableFuture<Void> equip(Association association) {
        Connection connection = association.connection;
        ledger.onConnected(association.cache);
        return connection
                .stage("allocating memory", () -> prepare(association))
                .thenCompose(_ -> connection.stage("fencing the previous controller", () -> fencer.admit(association)))
                .thenCompose(_ -> connection.stage("registering memory", () -> memory.attach(connection)))
                .thenCompose(_ -> linkShared(association));
    }

    /** Shared lanes can stand in for each other, so where queues are short they leave one for each polled lane. */
    private CompletableFuture<Void> linkShared(Association association) {
        association.sharedQueues = Math.clamp(association.queueCount - polled.size(), 1, shared.size());
        return Futures.all(shared.stream()
                .limit(association.sharedQueues)
                .map(lane -> lane.keeper().link(association))
                .toList());
    }

    void onLive(Association association) {
        polled.forEach(keeper -> keeper.keepLinking(association));
    }

    /** An inaccessible path may not know the size, so its word counts only while there is no other. */
    void onNamespace(Association association, Namespace namespace, boolean accessible) {
        Shape before = shape;
        if (accessible || before.sizeBytes() == 0) {
            shape = new Shape(
                    namespace.sizeBytes(),
                    namespace.blockSize(),
                    association.limits.transferBytes(),
                    namespace.readOnly(),
                    Abilities.of(association.controller, namespace));
        }
        Shape after = shape;
        if (opened && after.sizeBytes() != before.sizeBytes()) {
            LOG.log(
                    Level.INFO,
                    () -> name() + " was resized from " + Text.bytes(before.sizeBytes()) + " to "
                            + Text.bytes(after.sizeBytes()));
            announcer.announce(listener -> listener.onResized(after));
        }
    }

    void onPathChange(Path path, boolean stateChanged) {
        if (options.controllerLossTimeout().isZero() && paths.stream().allMatch(any -> any.state() == State.FAILED)) {
            fencer.giveUp();
        }
        publish();
        List<Association> optimized = liveIn(State.OPTIMIZED);
        failovers.follow(optimized.isEmpty() ? liveIn(State.NON_OPTIMIZED) : optimized, isFailing());
        if (opened && stateChanged) {
            log(path);
            PathReport report = path.report();
            announcer.announce(listener -> listener.onPathChanged(report));
        }
    }

    /** Tells every lane how things stand. */
    void publish() {
        Routes routes = new Routes(liveIn(State.OPTIMIZED), liveIn(State.NON_OPTIMIZED), isFailing());
        ledger.onUsable(routes.usable().map(association -> association.cache).toList());
        linkedLanes = Math.max(Math.min(routes.fewestQueues(), shared.size()), 1);
        // In this order, so that a caller who sees a path back is not failed by a lane that has yet to hear of it.
        keepers().forEach(keeper -> keeper.lane.newestRoutes = routes);
        statuses = paths.stream().<PathStatus>map(Path::report).toList();
        keepers().forEach(keeper -> keeper.lane.post(() -> keeper.lane.follow(routes)));
    }

    /** From now on nothing waits for a path. */
    void stopWaiting() {
        impatient = true;
        publish();
    }

    long rangeBytes(int entries) {
        return (long) paths.size() * entries * Link.NOTE_BYTES;
    }

    /** Links a polled lane to every controller. It fails if it has no link and there is no point in waiting for one. */
    CompletableFuture<Void> add(LaneKeeper keeper) {
        if (isFailing()) {
            return failedFuture(
                    Outcome.toException(Outcome.NO_PATH, "cannot open a queue, since no path is usable: " + statuses));
        }
        polled.add(keeper);
        publish();
        List<Association> live =
                paths.stream().map(Path::live).filter(Objects::nonNull).toList();
        List<CompletableFuture<Void>> links = live.stream().map(keeper::link).toList();
        return Futures.orUndo(Futures.all(links), () -> Futures.pause(threads.control, LOSS_GRACE))
                .exceptionallyCompose(failure -> {
                    boolean refusedByAll = links.stream().allMatch(CompletableFuture::isCompletedExceptionally)
                            && live.stream().allMatch(association -> association.path.live() == association);
                    for (int i = 0; i < live.size() && !refusedByAll; i++) {
                        if (links.get(i).isCompletedExceptionally()) {
                            keeper.keepLinking(live.get(i));
                        }
                    }
                    return refusedByAll ? failedFuture(failure) : Futures.done();
                });
    }

    void remove(LaneKeeper keeper) {
        polled.remove(keeper);
    }

    /** Ends the shared lanes and the controllers. Nothing may be pending, and the polled lanes must be gone. */
    CompletableFuture<Void> disconnect() {
        opened = false;
        failovers.stop();
        paths.forEach(Path::stop);
        statuses = paths.stream().<PathStatus>map(Path::report).toList();
        return Futures.all(shared.stream().map(lane -> lane.keeper().close()).toList())
                .thenCompose(_ -> Futures.all(paths.stream().map(Path::close).toList()))
                .thenRun(fencer::giveUp);
    }

    private void announceLoss(long loss) {
        changes.event(
                options.acceptLostCache() ? Level.INFO : Level.WARNING,
                name() + ": the target may have lost writes that were not flushed");
        announcer.announce(listener -> {
            ledger.losses.onHeard(loss);
            listener.onCacheLost();
        });
    }

    private boolean isFailing() {
        return impatient || paths.stream().allMatch(Path::isExhausted);
    }

    private List<Association> liveIn(State state) {
        return paths.stream()
                .filter(path -> path.state() == state)
                .map(Path::live)
                .filter(Objects::nonNull)
                .toList();
    }

    private Stream<LaneKeeper> keepers() {
        return Stream.concat(shared.stream().map(SharedLane::keeper), polled.stream());
    }

    /** The first controller names the device, and decides how many lanes it has. */
    private CompletableFuture<Void> prepare(Association first) throws IOException {
        if (original != null) {
            return Futures.done();
        }
        Sizing sizing = chooseSizing();
        staging = memory.reserve(sizing.stagingBytes());
        memory.reserveZeroes();
        while (shared.size() < Math.min(sizing.queueCount(), first.queueCount)) {
            Worker worker = threads.nextWorker();
            Region ranges = memory.reserve(rangeBytes(sizing.queueEntries()));
            Lane lane = new Lane(this, worker.reactor, worker, sizing.queueEntries(), ranges, shared.size());
            shared.add(new SharedLane(new LaneKeeper(lane), worker));
        }
        original = first;
        return Futures.done();
    }

    private Sizing chooseSizing() throws IOException {
        int pinningPaths = 0;
        for (NvmeUri address : addresses) {
            pinningPaths +=
                    threads.platform.transport(address.endpoint().transport()).pinsMemory() ? 1 : 0;
        }
        LockedMemory budget = threads.platform.lockedMemory();
        Sizing sizing = Sizing.fit(options, pinningPaths, budget);
        if (sizing.equals(Sizing.unlimited(options))) {
            LOG.log(Level.DEBUG, () -> name() + ": using " + sizing);
        } else {
            LOG.log(
                    Level.INFO,
                    () -> name() + ": using " + sizing + ", to fit the memlock limit of "
                            + Text.bytes(budget.limitBytes()));
        }
        return sizing;
    }

    private void log(Path path) {
        PathReport report = path.report();
        changes.event(report.detail().isEmpty() ? Level.INFO : Level.WARNING, report.toString());
    }
}
