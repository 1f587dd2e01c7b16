package io.nvmf4j.initiator.internal.multipath;

import static java.util.concurrent.CompletableFuture.failedFuture;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.log.QuietLog;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.PathStatus;
import io.nvmf4j.initiator.PathStatus.State;
import io.nvmf4j.initiator.internal.controller.Association;
import io.nvmf4j.initiator.internal.controller.HostController;
import io.nvmf4j.initiator.internal.controller.RefusedException;
import io.nvmf4j.initiator.internal.controller.UnflushedWriteTracker;
import io.nvmf4j.initiator.internal.device.DeviceSizing;
import io.nvmf4j.initiator.internal.device.IoReactor;
import io.nvmf4j.initiator.internal.device.SharedChannels;
import io.nvmf4j.initiator.internal.device.SharedReactors;
import io.nvmf4j.initiator.internal.io.IoChannel;
import io.nvmf4j.initiator.internal.io.IoQueuePair;
import io.nvmf4j.initiator.internal.io.PathTable;
import io.nvmf4j.initiator.internal.io.QueuePairConnector;
import io.nvmf4j.initiator.internal.model.DeviceGeometry;
import io.nvmf4j.initiator.internal.model.IdentifiedController;
import io.nvmf4j.initiator.internal.model.IdentifiedNamespace;
import io.nvmf4j.initiator.internal.model.Outcome;
import io.nvmf4j.initiator.internal.model.PathSnapshot;
import io.nvmf4j.initiator.internal.model.SupportedCommands;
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
 * control reactor owns it. Other threads read {@link #geometry}, {@link #statuses}, and what was fixed by the time it opened.
 */
public final class MultipathNamespace {
    static final System.Logger LOG = System.getLogger("io.nvmf4j.initiator");

    /** A target that goes away may end a queue that is connecting a moment before it ends the controller. */
    private static final Duration LOSS_GRACE = Duration.ofMillis(50);

    /** A lane of the blocking and future fronts, with the worker that steps it. */
    public record SharedLane(QueuePairConnector keeper, IoReactor worker) {}

    public final SharedReactors threads;
    public final Options options;
    public final DeviceMemory memory;
    public final UnflushedWriteTracker unflushedWrites;
    final Fencer fencer;
    public final ListenerNotifier notifier;
    public final List<SharedLane> shared = new ArrayList<>();

    public volatile DeviceGeometry geometry = new DeviceGeometry(0, 512, 0, true, SupportedCommands.NONE);
    public volatile List<PathStatus> statuses = List.of();

    /** How many of the shared lanes, from the first on, have a queue on every usable controller. */
    public volatile int linkedLanes = 1;

    private final List<NvmeUri> addresses;
    private final List<ControllerPath> paths = new ArrayList<>();
    private final List<QueuePairConnector> polled = new ArrayList<>();
    private final Map<ControllerPath, Long> replacements = new HashMap<>();
    private final FailoverRecorder failovers = new FailoverRecorder();
    private final QuietLog changes;
    private @Nullable Association original;
    private @Nullable Region staging;
    private long order;
    private boolean opened;
    private boolean impatient;

    public MultipathNamespace(SharedReactors threads, NvmeUri address, Options options) {
        this.threads = threads;
        this.options = options;
        this.addresses = Stream.concat(
                        Stream.of(address), options.paths().stream().map(NvmeUri::of))
                .toList();
        this.memory = new DeviceMemory(threads);
        this.unflushedWrites = new UnflushedWriteTracker(
                options.acceptLostCache(), loss -> threads.control.execute(() -> announceLoss(loss)));
        this.fencer = new Fencer(threads.control, options, threads.tuning.fencing(), this::publish);
        this.changes = new QuietLog(LOG::log, threads.control.clock());
        this.notifier = new ListenerNotifier(threads.tuning.callbacks());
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
    public CompletableFuture<Void> open() {
        addresses.forEach(address -> paths.add(new ControllerPath(this, paths.size(), address)));
        Map<ControllerPath, Throwable> failures = new LinkedHashMap<>();
        CompletableFuture<Void> tried = Futures.done();
        for (ControllerPath path : paths) {
            tried = tried.thenCompose(_ -> path.connect().exceptionallyCompose(failure -> {
                failures.put(path, Futures.cause(failure));
                return RefusedException.isPermanent(failure) ? failedFuture(failure) : Futures.done();
            }));
        }
        CompletableFuture<Void> usable = tried.thenCompose(_ -> {
            if (failures.size() == paths.size()) {
                Throwable first = failures.values().iterator().next();
                failures.values().stream().skip(1).forEach(first::addSuppressed);
                return failedFuture(first);
            }
            opened = true;
            failures.forEach(ControllerPath::keepTrying);
            failures.keySet().stream()
                    .filter(path -> path.state() != State.FAILED)
                    .forEach(this::log);
            return Futures.done();
        });
        return Futures.orUndo(usable, () -> disconnect().thenCompose(_ -> memory.freeAll()));
    }

    public NvmeUri name() {
        return complete(addresses.getFirst());
    }

    public Region staging() {
        return Objects.requireNonNull(staging);
    }

    /** Null while the first shared lane is being made. */
    public @Nullable SharedChannels standIn() {
        return shared.isEmpty()
                ? null
                : new SharedChannels(
                        shared.getFirst().keeper().channel, shared.getFirst().worker());
    }

    long nextOrder() {
        return ++order;
    }

    /** Fills in the NQN and the namespace id, from the first controller or else from another path's address. */
    NvmeUri complete(NvmeUri address) {
        if (original != null) {
            return new NvmeUri(address.endpoint(), original.controller.nqn, original.namespace.nsid());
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
    String mismatch(ControllerPath path, IdentifiedController info, IdentifiedNamespace seen) {
        if (original == null) {
            return null;
        }
        IdentifiedNamespace known = original.namespace;
        String remedy = ". Nothing is sent to it: open the device again if this is intended";
        if (!seen.ids.equals(known.ids)) {
            return seen.identity().equals(known.identity())
                    ? "this is another disk: its identifiers are " + seen.ids + ", and the device's are " + known.ids
                            + remedy
                    : "this is another disk: it has " + seen.identity() + ", and the device has " + known.identity()
                            + remedy;
        } else if (!known.hasIdentity() && !info.serial().equals(original.info.serial())) {
            return "this may be another disk: it has no identifier, and the serial number is "
                    + Text.quote(info.serial()) + " instead of "
                    + Text.quote(original.info.serial()) + remedy;
        } else if (seen.blockSize() != known.blockSize() || seen.metadataBytes() != known.metadataBytes()) {
            return "the namespace was formatted anew: its block size is " + seen.blockSize() + " bytes, and was "
                    + known.blockSize() + remedy;
        } else if (Extension.isAdvertised(info.page) && wasReplaced(original, path, info, seen)) {
            return "this is another disk: its storage was replaced while the target served it" + remedy;
        }
        return null;
    }

    /**
     * Each target keeps its own count, so a path is judged by the one that it showed last. A path that showed none while
     * the device was opening is judged by the first controller's.
     */
    private boolean wasReplaced(
            Association first, ControllerPath path, IdentifiedController info, IdentifiedNamespace seen) {
        long count = Extension.REPLACEMENTS.get(seen.page);
        boolean countsAlike = first.isNvmf4j && (opened || first.instance() == Extension.INSTANCE.get(info.page));
        if (count
                > replacements.getOrDefault(
                        path, countsAlike ? Extension.REPLACEMENTS.get(first.namespace.page) : count)) {
            return true;
        }
        replacements.put(path, count);
        return false;
    }

    /** Makes a new controller fit to carry I/O. */
    CompletableFuture<Void> setUp(Association association) {
        HostController controller = association.controller;
        unflushedWrites.onConnected(association.cache);
        return controller
                .stage("allocating memory", () -> prepare(association))
                .thenCompose(_ -> controller.stage("fencing the previous controller", () -> fencer.admit(association)))
                .thenCompose(_ -> controller.stage("registering memory", () -> memory.attach(controller)))
                .thenCompose(_ -> linkShared(association));
    }

    /** Shared lanes can stand in for each other, so where queues are short they leave one for each polled lane. */
    private CompletableFuture<Void> linkShared(Association association) {
        association.sharedQueues = Math.clamp(association.queueCount - polled.size(), 1, shared.size());
        return Futures.all(shared.stream()
                .limit(association.sharedQueues)
                .map(channel -> channel.keeper().connect(association))
                .toList());
    }

    void onLive(Association association) {
        polled.forEach(connector -> connector.keepConnecting(association));
    }

    /** An inaccessible path may not know the size, so its word counts only while there is no other. */
    void onNamespace(Association association, IdentifiedNamespace namespace, boolean accessible) {
        DeviceGeometry before = geometry;
        if (accessible || before.sizeBytes() == 0) {
            geometry = new DeviceGeometry(
                    namespace.sizeBytes(),
                    namespace.blockSize(),
                    association.limits.transferBytes(),
                    namespace.readOnly(),
                    SupportedCommands.of(association.info, namespace));
        }
        DeviceGeometry after = geometry;
        if (opened && after.sizeBytes() != before.sizeBytes()) {
            LOG.log(
                    Level.INFO,
                    () -> name() + " was resized from " + Text.bytes(before.sizeBytes()) + " to "
                            + Text.bytes(after.sizeBytes()));
            notifier.notifyListeners(listener -> listener.onResized(after));
        }
    }

    void onPathChange(ControllerPath path, boolean stateChanged) {
        if (options.controllerLossTimeout().isZero() && paths.stream().allMatch(any -> any.state() == State.FAILED)) {
            fencer.giveUp();
        }
        publish();
        List<Association> optimized = liveIn(State.OPTIMIZED);
        failovers.update(optimized.isEmpty() ? liveIn(State.NON_OPTIMIZED) : optimized, isFailing());
        if (opened && stateChanged) {
            log(path);
            PathSnapshot report = path.snapshot();
            notifier.notifyListeners(listener -> listener.onPathChanged(report));
        }
    }

    /** Tells every lane how things stand. */
    void publish() {
        PathTable routes = new PathTable(liveIn(State.OPTIMIZED), liveIn(State.NON_OPTIMIZED), isFailing());
        unflushedWrites.onUsable(
                routes.usable().map(association -> association.cache).toList());
        linkedLanes = Math.max(Math.min(routes.fewestQueues(), shared.size()), 1);
        // In this order, so that a caller who sees a path back is not failed by a lane that has yet to hear of it.
        keepers().forEach(connector -> connector.channel.publishedPaths = routes);
        statuses = paths.stream().<PathStatus>map(ControllerPath::snapshot).toList();
        keepers().forEach(connector -> connector.channel.post(() -> connector.channel.usePaths(routes)));
    }

    /** From now on nothing waits for a path. */
    public void stopWaiting() {
        impatient = true;
        publish();
    }

    public long rangeBytes(int entries) {
        return (long) paths.size() * entries * IoQueuePair.NOTE_BYTES;
    }

    /** Links a polled lane to every controller. It fails if it has no link and there is no point in waiting for one. */
    public CompletableFuture<Void> add(QueuePairConnector connector) {
        if (isFailing()) {
            return failedFuture(
                    Outcome.toException(Outcome.NO_PATH, "cannot open a queue, since no path is usable: " + statuses));
        }
        polled.add(connector);
        publish();
        List<Association> live = paths.stream()
                .map(ControllerPath::live)
                .filter(Objects::nonNull)
                .toList();
        List<CompletableFuture<Void>> links =
                live.stream().map(connector::connect).toList();
        return Futures.orUndo(Futures.all(links), () -> Futures.pause(threads.control, LOSS_GRACE))
                .exceptionallyCompose(failure -> {
                    boolean refusedByAll = links.stream().allMatch(CompletableFuture::isCompletedExceptionally)
                            && live.stream().allMatch(association -> association.path.live() == association);
                    for (int i = 0; i < live.size() && !refusedByAll; i++) {
                        if (links.get(i).isCompletedExceptionally()) {
                            connector.keepConnecting(live.get(i));
                        }
                    }
                    return refusedByAll ? failedFuture(failure) : Futures.done();
                });
    }

    public void remove(QueuePairConnector connector) {
        polled.remove(connector);
    }

    /** Ends the shared lanes and the controllers. Nothing may be pending, and the polled lanes must be gone. */
    public CompletableFuture<Void> disconnect() {
        opened = false;
        failovers.stop();
        paths.forEach(ControllerPath::stop);
        statuses = paths.stream().<PathStatus>map(ControllerPath::snapshot).toList();
        return Futures.all(
                        shared.stream().map(channel -> channel.keeper().close()).toList())
                .thenCompose(_ ->
                        Futures.all(paths.stream().map(ControllerPath::close).toList()))
                .thenRun(fencer::giveUp);
    }

    private void announceLoss(long loss) {
        changes.event(
                options.acceptLostCache() ? Level.INFO : Level.WARNING,
                name() + ": the target may have lost writes that were not flushed");
        notifier.notifyListeners(listener -> {
            unflushedWrites.losses.onListenerCalled(loss);
            listener.onCacheLost();
        });
    }

    private boolean isFailing() {
        return impatient || paths.stream().allMatch(ControllerPath::failsFast);
    }

    private List<Association> liveIn(State state) {
        return paths.stream()
                .filter(path -> path.state() == state)
                .map(ControllerPath::live)
                .filter(Objects::nonNull)
                .toList();
    }

    private Stream<QueuePairConnector> keepers() {
        return Stream.concat(shared.stream().map(SharedLane::keeper), polled.stream());
    }

    /** The first controller names the device, and decides how many lanes it has. */
    private CompletableFuture<Void> prepare(Association first) throws IOException {
        if (original != null) {
            return Futures.done();
        }
        DeviceSizing sizing = chooseSizing();
        staging = memory.reserve(sizing.bounceBytes());
        memory.reserveZeroes();
        while (shared.size() < Math.min(sizing.queueCount(), first.queueCount)) {
            IoReactor ioReactor = threads.nextIoReactor();
            Region ranges = memory.reserve(rangeBytes(sizing.queueEntries()));
            IoChannel channel =
                    new IoChannel(this, ioReactor.reactor, ioReactor, sizing.queueEntries(), ranges, shared.size());
            shared.add(new SharedLane(new QueuePairConnector(channel), ioReactor));
        }
        original = first;
        return Futures.done();
    }

    private DeviceSizing chooseSizing() throws IOException {
        int pinningPaths = 0;
        for (NvmeUri address : addresses) {
            pinningPaths +=
                    threads.platform.transport(address.endpoint().transport()).pinsMemory() ? 1 : 0;
        }
        LockedMemory budget = threads.platform.lockedMemory();
        DeviceSizing sizing = DeviceSizing.fit(options, pinningPaths, budget);
        if (sizing.equals(DeviceSizing.unlimited(options))) {
            LOG.log(Level.DEBUG, () -> name() + ": using " + sizing);
        } else {
            LOG.log(
                    Level.INFO,
                    () -> name() + ": using " + sizing + ", to fit the memlock limit of "
                            + Text.bytes(budget.limitBytes()));
        }
        return sizing;
    }

    private void log(ControllerPath path) {
        PathSnapshot report = path.snapshot();
        changes.event(report.detail().isEmpty() ? Level.INFO : Level.WARNING, report.toString());
    }
}
