package io.nvmf4j.initiator.internal.multipath;

import static java.util.concurrent.CompletableFuture.completedFuture;
import static java.util.concurrent.CompletableFuture.failedFuture;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.jfr.FlightEvents;
import io.nvmf4j.core.jfr.FlightEvents.End;
import io.nvmf4j.core.log.QuietLog;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.PathStatus.State;
import io.nvmf4j.initiator.ReservationNotice;
import io.nvmf4j.initiator.internal.controller.Association;
import io.nvmf4j.initiator.internal.controller.AsyncEventHandler;
import io.nvmf4j.initiator.internal.controller.DiscoveryClient;
import io.nvmf4j.initiator.internal.controller.Fence;
import io.nvmf4j.initiator.internal.controller.HostController;
import io.nvmf4j.initiator.internal.controller.NamespaceScanner;
import io.nvmf4j.initiator.internal.controller.RefusedException;
import io.nvmf4j.initiator.internal.model.IdentifiedController;
import io.nvmf4j.initiator.internal.model.IdentifiedNamespace;
import io.nvmf4j.initiator.internal.model.PathSnapshot;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.admin.AnaLog;
import io.nvmf4j.proto.fabrics.NvmeUri;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * One path to a namespace. It connects a controller, and a new one after each loss, under nvme-cli's three timers:
 * reconnect delay, controller loss timeout and fast I/O fail timeout. The control reactor owns it.
 */
final class ControllerPath implements Association.Listener {
    /** Most outages are short, so the pause before a reconnect starts here and doubles up to the reconnect delay. */
    private static final Duration FIRST_PAUSE = Duration.ofMillis(25);

    private final int index;

    private final MultipathNamespace multipath;
    private final NvmeUri address;
    private final Options options;
    private final ControlGuard guard;
    private final Timer reconnectTimer;
    private final Timer lossTimer;
    private final Timer fastFailTimer;
    private final QuietLog failures;
    private State state = State.RECONNECTING;
    private State previousState = State.RECONNECTING;
    private boolean reconnected;
    private String detail = "not connected yet";
    private Duration pause = FIRST_PAUSE;

    /** Whether I/O has waited for this path as long as the options allow. */
    private boolean failsFast;

    private @Nullable HostController controller;
    private @Nullable Association live;

    /** The last association that was live, whether it still is or not. */
    private @Nullable Association latest;

    /** The association whose answer {@link #probe} waits for. */
    private @Nullable Association probed;

    private @Nullable AsyncEventHandler eventHandler;

    /** Why the controller that is being set up has already failed, if it has. */
    private @Nullable String earlyLoss;

    ControllerPath(MultipathNamespace multipath, int index, NvmeUri address) {
        this.multipath = multipath;
        this.index = index;
        this.address = address;
        this.options = multipath.options;
        this.guard = new ControlGuard(multipath.control, this::giveUpAfterException);
        this.reconnectTimer = guard.timer(this::reconnect);
        this.lossTimer = guard.timer(() ->
                giveUp("not reconnected within " + Text.duration(options.controllerLossTimeout()) + "; " + detail));
        this.fastFailTimer = guard.timer(this::beginFailingFast);
        this.failures = new QuietLog(MultipathNamespace.LOG::log, multipath.control.clock());
    }

    PathSnapshot snapshot() {
        return new PathSnapshot(multipath.expected.complete(address).toUri(), state, detail);
    }

    /** The log's line for the last change of state. */
    String describeChange() {
        PathSnapshot now = snapshot();
        return previousState == State.RECONNECTING && live != null
                ? now.uri() + " is connected" + (reconnected ? " again" : "") + ", and is " + now.condition()
                : now.toString();
    }

    State state() {
        return state;
    }

    @Nullable
    Association live() {
        return live;
    }

    boolean failsFast() {
        return failsFast;
    }

    /** Whether it has a controller, but this host's port is down. */
    boolean isPortDown() {
        return live != null && live.controller.portFault() != null;
    }

    /** Runs the action once the target has answered on this path, if the path can carry I/O both now and then. */
    void probe(Runnable action) {
        Association asked = live;
        if (asked == null || asked == probed || !isUsable()) {
            return;
        }
        probed = asked;
        guard.when(asked.controller.probe(), failure -> {
            if (asked == live) {
                probed = null;
                if (failure == null && isUsable()) {
                    action.run();
                }
            }
        });
    }

    /** Gives the controller up if its port is down. Its writes are then fenced as after any loss. */
    void leaveIfPortDown() {
        String fault = live == null ? null : live.controller.portFault();
        if (live != null && fault != null) {
            onLost(live, fault, false);
        }
    }

    /** Tries once to connect. The future fails only after the new controller is closed, unless that is stuck. */
    CompletableFuture<Void> connect() {
        var event = FlightEvents.connect(End.HOST, address.endpoint().toString());
        return new DiscoveryClient(multipath.platform, multipath.control, options)
                .withSubsystemNqn(multipath.expected.complete(address))
                .thenCompose(uri -> Futures.attempt(() -> connectTo(uri)))
                .whenComplete((_, failure) -> event.finish(
                        multipath.expected.complete(address).nqn(),
                        options.hostNqn(),
                        live == null ? 0 : live.info.controllerId(),
                        failure == null ? null : reason(failure)));
    }

    private CompletableFuture<Void> connectTo(NvmeUri uri) throws IOException {
        if (state == State.FAILED) {
            throw new IOException(detail);
        }
        earlyLoss = null;
        var attempt = new HostController(multipath.platform, multipath.control, uri, options, this::onAdminLost);
        controller = attempt;
        attempt.watchPort(() -> guard.run(multipath::avoidPortsThatAreDown));
        long connectSequence = multipath.nextSequence();
        return Futures.orUndo(
                attempt.open().thenCompose(info -> bringUp(attempt, info, connectSequence)), attempt::abandon);
    }

    /** Starts to reconnect a path that failed its first attempt while another path succeeded. */
    void keepTrying(Throwable failure) {
        beginOutage(reason(failure));
    }

    @Override
    public void onLost(Association association, String reason, boolean adminWorks) {
        guard.run(() -> lose(association, reason, adminWorks));
    }

    @Override
    public void onPathError(Association association) {
        if (association == live && eventHandler != null) {
            guard.run(eventHandler::rescanSoon);
        }
    }

    @Override
    public void onNamespace(Association association, @Nullable IdentifiedNamespace namespace) {
        if (association == live) {
            guard.run(() -> applyRescan(association, namespace));
        }
    }

    @Override
    public void onReservationNotice(ReservationNotice notice) {
        multipath.notifier.notifyListeners(listener -> listener.onReservationNotice(notice));
    }

    /** Stops the timers and any attempt to connect. A working controller stays until {@link #close}. */
    void stop() {
        guard.stop();
        cancelTimers();
        failures.settle();
        state = State.FAILED;
        detail = "the device is closed";
        stopEvents();
        if (live == null && controller != null) {
            Futures.detach(controller.close());
        }
    }

    CompletableFuture<Void> close() {
        boolean working = live != null;
        live = null;
        return controller == null
                ? Futures.done()
                : Futures.ended(
                        working ? Futures.andFinally(controller.shutDown(), controller::close) : controller.close());
    }

    private boolean isUsable() {
        return (state == State.OPTIMIZED || state == State.NON_OPTIMIZED) && !isPortDown();
    }

    private CompletableFuture<Void> bringUp(HostController attempt, IdentifiedController info, long connectSequence) {
        if (info.isDiscovery()) {
            String problem = "this is a discovery service, which has no namespaces: name a subsystem";
            return failedFuture(attempt.failure("identifying the controller", RefusedException.permanent(problem)));
        }
        // Events are enabled before the namespace is identified, so that no change is missed.
        AsyncEventHandler events = new AsyncEventHandler(attempt);
        return events.enable()
                .thenCompose(_ -> attempt.readKeepAliveTimeout())
                .thenCompose(_ -> new NamespaceScanner(attempt).choose(attempt.uri.nsid()))
                .thenCompose(namespace -> attempt.ownStage("checking the namespace", () -> check(info, namespace)))
                .thenCompose(namespace -> attempt.prepareIo().thenApply(_ -> namespace))
                .thenApply(found ->
                        new Association(this, index, attempt, found, connectSequence, multipath.nextSequence()))
                .thenCompose(association -> multipath.setUp(association).thenCompose(_ -> goLive(association, events)));
    }

    private CompletableFuture<IdentifiedNamespace> check(IdentifiedController info, IdentifiedNamespace namespace)
            throws RefusedException {
        String mismatch = multipath.expected.mismatch(index, info, namespace);
        int blockSize = namespace.blockSize();
        int mostBytes = Math.min(DeviceMemory.ZEROES_BYTES, info.usableTransferBytes());
        if (mismatch != null) {
            throw RefusedException.permanent(mismatch);
        } else if (blockSize == 0 || blockSize > mostBytes) {
            throw RefusedException.permanent("the namespace's block size is not from 512 to " + mostBytes
                    + " bytes: format it with one that is");
        } else if (namespace.metadataBytes() != 0) {
            throw RefusedException.permanent("the namespace has " + namespace.metadataBytes()
                    + " bytes of metadata in each block: format it without");
        }
        return completedFuture(namespace);
    }

    private CompletableFuture<Void> goLive(Association association, AsyncEventHandler events) {
        if (earlyLoss != null || association.controller.isClosing()) {
            String reason = earlyLoss != null ? earlyLoss : "the connection was closed";
            return failedFuture(association.controller.failure("connecting the I/O queues", new IOException(reason)));
        }
        reconnected = latest != null;
        live = latest = association;
        eventHandler = events;
        pause = FIRST_PAUSE;
        lossTimer.cancel();
        failures.settle();
        applyAnaState(association, association.namespace);
        multipath.channels.connectPolled(association);
        events.start(association);
        return Futures.done();
    }

    private void applyAnaState(Association association, IdentifiedNamespace namespace) {
        State next = switch (namespace.anaCode()) {
            case IdentifiedNamespace.NO_ANA, AnaLog.OPTIMIZED -> State.OPTIMIZED;
            case AnaLog.NON_OPTIMIZED -> State.NON_OPTIMIZED;
            default -> State.INACCESSIBLE;
        };
        if (next == State.INACCESSIBLE) {
            // A loss timeout of zero only forbids reconnecting. An ANA transition still gets time to finish.
            Duration most = options.controllerLossTimeout().isZero()
                    ? options.commandTimeout()
                    : options.controllerLossTimeout();
            startFastFailTimer(most.compareTo(options.fastIoFailTimeout()) < 0 ? most : options.fastIoFailTimeout());
            if (eventHandler != null && options.keepAliveTimeout().isZero()) {
                eventHandler.rescanLater();
            }
        } else {
            fastFailTimer.cancel();
            failsFast = false;
        }
        String anaState = namespace.anaState().orElse("");
        multipath.onNamespace(association, namespace, next != State.INACCESSIBLE);
        enter(next, next == State.INACCESSIBLE ? "its ANA state is " + anaState : "");
    }

    private void onAdminLost(String reason) {
        if (live != null) {
            onLost(live, reason, false);
        } else {
            earlyLoss = reason;
        }
    }

    /** Gives up a controller. A report about an earlier controller is ignored. */
    private void lose(Association lost, String reason, boolean adminWorks) {
        if (lost == live) {
            String explained = lost.controller.explainLoss(reason);
            drop(lost, adminWorks);
            beginOutage(explained);
        } else if (lost.controller == controller) {
            earlyLoss = reason;
        }
    }

    private void applyRescan(Association association, @Nullable IdentifiedNamespace namespace) {
        String mismatch = namespace == null ? null : multipath.expected.mismatch(index, association.info, namespace);
        if (namespace == null) {
            lose(association, "the target no longer has the namespace", true);
            beginFailingFast();
        } else if (mismatch != null) {
            drop(association, true);
            giveUp(mismatch);
        } else if (!association.hasCacheEpochOf(namespace)) {
            lose(association, "the target's cache epoch changed", true);
        } else {
            applyAnaState(association, namespace);
        }
    }

    private void drop(Association lost, boolean adminWorks) {
        live = null;
        stopEvents();
        lost.cache.onDisconnected();
        multipath.fencer.fence(lost, adminWorks);
    }

    private void beginOutage(String reason) {
        if (state == State.FAILED) {
            multipath.publish();
            return;
        }
        Duration lossTimeout = options.controllerLossTimeout();
        if (lossTimeout.isZero()) {
            giveUp(reason);
            return;
        }
        if (!lossTimeout.equals(Options.FOREVER)) {
            lossTimer.start(lossTimeout);
        }
        startFastFailTimer(options.fastIoFailTimeout());
        enter(State.RECONNECTING, reason);
        pauseThenReconnect();
    }

    /** The old controller must be closed first, since its registrations count against the memlock limit. */
    private void pauseThenReconnect() {
        guard.when(controller == null ? Futures.done() : controller.closed, _ -> {
            if (state == State.RECONNECTING) {
                pause = pause.compareTo(options.reconnectDelay()) < 0 ? pause : options.reconnectDelay();
                reconnectTimer.start(pause);
                pause = pause.multipliedBy(2);
            }
        });
    }

    private void reconnect() {
        guard.when(connect(), failure -> {
            if (failure == null || state != State.RECONNECTING) {
                return;
            }
            if (RefusedException.isPermanent(failure)) {
                giveUp(reason(failure));
            } else {
                failures.problem(snapshot().uri() + ": cannot reconnect: " + reason(failure));
                enter(State.RECONNECTING, reason(failure));
                pauseThenReconnect();
            }
        });
    }

    private void startFastFailTimer(Duration timeout) {
        if (!failsFast && !fastFailTimer.isRunning() && !timeout.equals(Options.FOREVER)) {
            fastFailTimer.start(timeout);
        }
    }

    private void beginFailingFast() {
        failsFast = true;
        multipath.publish();
    }

    private void giveUp(String reason) {
        cancelTimers();
        failures.settle();
        failsFast = true;
        enter(State.FAILED, reason);
        if (controller != null) {
            Futures.detach(controller.close());
        }
    }

    /** The exception may have come before fencing began, so writes in doubt fail with an unknown outcome. */
    private void giveUpAfterException() {
        live = null;
        if (latest != null) {
            latest.cache.onDisconnected();
            latest.fence.decide(Fence.State.UNKNOWN);
        }
        stopEvents();
        giveUp("an internal error in the host, such as a full heap: the log has its cause");
    }

    private void stopEvents() {
        if (eventHandler != null) {
            eventHandler.stop();
        }
    }

    private void cancelTimers() {
        List.of(reconnectTimer, lossTimer, fastFailTimer).forEach(Timer::cancel);
    }

    private void enter(State next, String why) {
        boolean changed = next != state;
        previousState = state;
        state = next;
        detail = why;
        multipath.onPathChange(this, changed);
    }

    private String reason(Throwable failure) {
        return controller == null ? Futures.message(failure) : controller.reason(failure);
    }
}
