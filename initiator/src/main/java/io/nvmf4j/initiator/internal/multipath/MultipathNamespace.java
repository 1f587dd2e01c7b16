package io.nvmf4j.initiator.internal.multipath;

import static java.util.concurrent.CompletableFuture.failedFuture;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.log.QuietLog;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.PathStatus;
import io.nvmf4j.initiator.PathStatus.State;
import io.nvmf4j.initiator.internal.controller.Association;
import io.nvmf4j.initiator.internal.controller.CleanUps;
import io.nvmf4j.initiator.internal.controller.HostController;
import io.nvmf4j.initiator.internal.controller.RefusedException;
import io.nvmf4j.initiator.internal.controller.UnflushedWriteTracker;
import io.nvmf4j.initiator.internal.io.IoChannel;
import io.nvmf4j.initiator.internal.io.PathTable;
import io.nvmf4j.initiator.internal.io.QueuePairConnector;
import io.nvmf4j.initiator.internal.model.DeviceGeometry;
import io.nvmf4j.initiator.internal.model.IdentifiedNamespace;
import io.nvmf4j.initiator.internal.model.Outcome;
import io.nvmf4j.initiator.internal.model.PathSnapshot;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.fabrics.NvmeUri;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One namespace, reached over one or more paths: the control side of a device. It follows the state of its paths, and
 * tells the I/O channels which controllers to use. The control reactor owns it. Other threads use only its final
 * fields, {@link #geometry}, {@link #statuses} and {@link #stopWaiting}.
 */
public final class MultipathNamespace {
    public static final System.Logger LOG = System.getLogger("io.nvmf4j.initiator");

    /** Creates the device's shared channels, once the first controller has said how many I/O queues it grants. */
    public interface ChannelFactory {
        void create(int grantedQueues) throws IOException;
    }

    public final Platform platform;
    public final Reactor control;
    public final Options options;
    public final List<NvmeUri> addresses;
    public final DeviceMemory memory;
    public final UnflushedWriteTracker unflushedWrites;
    public final ListenerNotifier notifier;
    public final ChannelSet channels;
    final ExpectedNamespace expected;
    final Fencer fencer;

    private final List<ControllerPath> paths = new ArrayList<>();
    private final FailoverRecorder failovers = new FailoverRecorder(paths);
    private final ControlGuard guard;
    private final QuietLog changes;
    private volatile DeviceGeometry geometry = DeviceGeometry.UNKNOWN;
    private volatile List<PathStatus> statuses = List.of();
    private @Nullable ChannelFactory channelFactory;
    private long sequence;
    private boolean opened;
    private boolean stoppedWaiting;

    /** Listeners are called on {@code callbacks}. Only tests turn {@code fencing} off. */
    public MultipathNamespace(
            Platform platform, Reactor control, NvmeUri address, Options options, boolean fencing, Executor callbacks) {
        this.platform = platform;
        this.control = control;
        this.options = options;
        this.addresses = Stream.concat(
                        Stream.of(address), options.paths().stream().map(NvmeUri::of))
                .toList();
        this.expected = new ExpectedNamespace(addresses);
        this.memory = new DeviceMemory(platform, control);
        this.unflushedWrites =
                new UnflushedWriteTracker(options.acceptLostCache(), loss -> control.execute(() -> onCacheLost(loss)));
        this.notifier = new ListenerNotifier(callbacks);
        this.channels = new ChannelSet(control);
        this.guard = new ControlGuard(control, this::failWritesInDoubt);
        this.fencer = new Fencer(control, guard, options, fencing, this::publish);
        this.changes = new QuietLog(LOG::log, control.clock());
    }

    /** Tries each path in turn. It succeeds if one connects, and none leads to another disk or fails permanently. */
    public CompletableFuture<Void> open(ChannelFactory factory) {
        channelFactory = factory;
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
            expected.onOpened();
            failures.forEach(ControllerPath::keepTrying);
            failures.keySet().stream()
                    .filter(path -> path.state() != State.FAILED)
                    .forEach(this::log);
            return Futures.done();
        });
        return Futures.orUndo(
                usable, () -> CleanUps.of(control).awaitBriefly(disconnect().thenCompose(_ -> memory.freeAll())));
    }

    public NvmeUri name() {
        return expected.complete(addresses.getFirst());
    }

    public DeviceGeometry geometry() {
        return geometry;
    }

    public List<PathStatus> statuses() {
        return statuses;
    }

    public IoChannel.Common commonToChannels() throws IOException {
        return new IoChannel.Common(control, options, unflushedWrites, memory.zeroes());
    }

    /** Connects a polled channel. It fails if the channel gets no queue pair, and waiting would be pointless. */
    public CompletableFuture<Void> addPolled(QueuePairConnector connector) {
        if (failsFast()) {
            return failedFuture(
                    Outcome.toException(Outcome.NO_PATH, "cannot open a queue, since no path is usable: " + statuses));
        }
        channels.addPolled(connector);
        publish();
        return channels.connectNew(connector, liveIn(State.values()));
    }

    /** The controllers of the connected paths. */
    public List<Association> associations() {
        return liveIn(State.values());
    }

    /** From now on, I/O that has no path fails instead of waiting for one. Any thread may call it. */
    public void stopWaiting() {
        control.execute(() -> {
            stoppedWaiting = true;
            guard.run(this::publish);
        });
    }

    /** Ends the shared channels and the controllers. Nothing may be pending, and the polled channels must be gone. */
    public CompletableFuture<Void> disconnect() {
        opened = false;
        failovers.stop();
        paths.forEach(ControllerPath::stop);
        updateStatuses();
        return channels.closeShared()
                .thenCompose(_ -> Futures.all(paths.stream().map(ControllerPath::close)))
                .thenRun(fencer::giveUp)
                .thenRun(guard::stop);
    }

    /** Numbers the events whose order the {@link Fencer} must know. */
    long nextSequence() {
        return ++sequence;
    }

    /** Prepares a new controller to carry I/O. */
    CompletableFuture<Void> setUp(Association association) {
        HostController controller = association.controller;
        unflushedWrites.onConnected(association.cache);
        return controller
                .ownStage("allocating memory", () -> createChannelsIfFirst(association))
                .thenCompose(_ -> controller.stage("fencing the previous controller", () -> fencer.admit(association)))
                .thenCompose(_ -> controller.ownStage("registering memory", () -> memory.attach(controller)))
                .thenCompose(_ -> channels.connectShared(association))
                .thenRun(() -> memory.endConnecting(controller));
    }

    /** An inaccessible path may not know the size, so its geometry is used only while there is no other. */
    void onNamespace(Association association, IdentifiedNamespace namespace, boolean accessible) {
        DeviceGeometry before = geometry;
        if (accessible || before.sizeBytes() == 0) {
            geometry = association.controller.geometryOf(namespace);
        }
        DeviceGeometry after = geometry;
        if (opened && after.sizeBytes() != before.sizeBytes()) {
            String sizes = Text.bytes(before.sizeBytes()) + " to " + Text.bytes(after.sizeBytes());
            LOG.log(Level.INFO, () -> name() + " was resized from " + sizes);
            notifier.notifyListeners(listener -> listener.onResized(after));
        }
    }

    void onPathChange(ControllerPath path, boolean stateChanged) {
        if (options.controllerLossTimeout().isZero() && paths.stream().allMatch(any -> any.state() == State.FAILED)) {
            fencer.giveUp();
        }
        publish();
        List<Association> optimized = liveIn(State.OPTIMIZED);
        failovers.update(optimized.isEmpty() ? liveIn(State.NON_OPTIMIZED) : optimized, failsFast());
        if (opened && stateChanged) {
            log(path);
            PathSnapshot snapshot = path.snapshot();
            notifier.notifyListeners(listener -> listener.onPathChanged(snapshot));
        }
        avoidPortsThatAreDown();
    }

    /**
     * Gives up the controllers whose port is down, as soon as another path proves that it works. That path may share
     * the cable, and a controller that is kept survives a short outage without a fence or a lost cache.
     */
    void avoidPortsThatAreDown() {
        if (paths.stream().anyMatch(ControllerPath::isPortDown)) {
            paths.forEach(path -> path.probe(() -> paths.forEach(ControllerPath::leaveIfPortDown)));
        }
    }

    /** Sends every channel the current table of paths. */
    void publish() {
        PathTable table = new PathTable(liveIn(State.OPTIMIZED), liveIn(State.NON_OPTIMIZED), failsFast());
        unflushedWrites.onUsable(
                table.usable().map(association -> association.cache).toList());
        // In this order, so that a caller who sees that a path is back is not failed by a channel with the old table.
        channels.expectPaths(table);
        updateStatuses();
        channels.sendPaths(table);
    }

    private CompletableFuture<Void> createChannelsIfFirst(Association association) throws IOException {
        if (!expected.isKnown()) {
            Objects.requireNonNull(channelFactory).create(association.queueCount);
            expected.define(association);
        }
        return Futures.done();
    }

    /** After an exception, the fencer may have lost track of a controller, and the channels may have an old table. */
    private void failWritesInDoubt() {
        fencer.timeOutAll();
        publish();
    }

    private void onCacheLost(long loss) {
        changes.event(
                options.acceptLostCache() ? Level.INFO : Level.WARNING,
                name() + ": the target may have lost writes that were not flushed");
        notifier.notifyListeners(listener -> {
            unflushedWrites.onListenerCalled(loss);
            listener.onCacheLost();
        });
    }

    private void updateStatuses() {
        statuses = paths.stream().<PathStatus>map(ControllerPath::snapshot).toList();
    }

    private boolean failsFast() {
        return stoppedWaiting || paths.stream().allMatch(ControllerPath::failsFast);
    }

    /** The controllers of the connected paths that are in one of these states. */
    private List<Association> liveIn(State... states) {
        return paths.stream()
                .filter(path -> List.of(states).contains(path.state()))
                .map(ControllerPath::live)
                .filter(Objects::nonNull)
                .toList();
    }

    private void log(ControllerPath path) {
        changes.event(path.snapshot().detail().isEmpty() ? Level.INFO : Level.WARNING, path.describeChange());
    }
}
