package io.nvmf4j.initiator.internal;

import static java.util.concurrent.CompletableFuture.completedFuture;
import static java.util.concurrent.CompletableFuture.failedFuture;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.jfr.FlightEvents;
import io.nvmf4j.core.jfr.FlightEvents.End;
import io.nvmf4j.core.log.QuietLog;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.PathStatus.State;
import io.nvmf4j.proto.Admin;
import io.nvmf4j.proto.AnaLog;
import io.nvmf4j.proto.NvmeUri;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** One way to a device, through one controller after another, with nvme-cli's three timers. The control reactor owns it. */
final class Path {
    /** Most losses are over at once, so pauses start here and double up to the reconnect delay. */
    private static final Duration FIRST_PAUSE = Duration.ofMillis(25);

    final int index;

    private final PathGroup group;
    private final NvmeUri address;
    private final Options options;
    private final Reactor control;
    private final Timer pauseTimer;
    private final Timer lossTimer;
    private final Timer patienceTimer;
    private final QuietLog failures;
    private State state = State.RECONNECTING;
    private String detail = "not connected yet";
    private Duration pause = FIRST_PAUSE;

    /** Whether I/O has waited for this path as long as it may. */
    private boolean exhausted;

    private @Nullable Connection connection;
    private @Nullable Association live;
    private @Nullable Watcher watcher;

    /** Why the connection that is being set up has failed already, if it has. */
    private @Nullable String earlyLoss;

    Path(PathGroup group, int index, NvmeUri address) {
        this.group = group;
        this.index = index;
        this.address = address;
        this.options = group.options;
        this.control = group.threads.control;
        this.pauseTimer = control.timer(this::reconnect);
        this.lossTimer = control.timer(
                () -> giveUp("not reconnected within " + Words.of(options.controllerLossTimeout()) + "; " + detail));
        this.patienceTimer = control.timer(this::exhaust);
        this.failures = new QuietLog(PathGroup.LOG::log, control.clock());
    }

    PathReport report() {
        return new PathReport(group.complete(address).toUri(), state, detail);
    }

    State state() {
        return state;
    }

    @Nullable
    Association live() {
        return live;
    }

    boolean isExhausted() {
        return exhausted;
    }

    /** Makes one attempt, which fails only once its connection is closed. */
    CompletableFuture<Void> connect() {
        FlightEvents.Connect event =
                FlightEvents.connect(End.HOST, address.endpoint().toString());
        return attempt()
                .whenComplete((_, failure) -> event.finish(
                        group.complete(address).nqn(),
                        options.hostNqn(),
                        live == null ? 0 : live.controller.controllerId(),
                        failure == null ? null : reason(failure)));
    }

    private CompletableFuture<Void> attempt() {
        return new Inspector(group.threads, options)
                .named(group.complete(address))
                .thenCompose(uri -> Futures.attempt(() -> {
                    if (state == State.FAILED) {
                        throw new IOException(detail);
                    }
                    earlyLoss = null;
                    Connection attempt = new Connection(group.threads, uri, options, this::onAdminLost);
                    connection = attempt;
                    return Futures.orUndo(bringUp(attempt), attempt::close);
                }));
    }

    /** Takes up a path that failed its first attempt while another succeeded. */
    void keepTrying(Throwable failure) {
        beginOutage(reason(failure));
    }

    /** Gives up a controller. Reports about any but the current one come too late to matter. */
    void lose(Association lost, String reason, boolean adminWorks) {
        if (lost == live) {
            drop(lost, adminWorks);
            beginOutage(reason);
        } else if (lost.connection == connection) {
            earlyLoss = reason;
        }
    }

    Announcer announcer() {
        return group.announcer;
    }

    /** A command was answered with a path error, so the ANA state may have changed ahead of its event. */
    void onPathError(Association association) {
        if (association == live && watcher != null) {
            watcher.lookSoon();
        }
    }

    /** Takes a fresh look at the namespace. It is null if it is gone. */
    void onLook(Association association, @Nullable Namespace namespace) {
        if (association != live) {
            return;
        }
        String mismatch = namespace == null ? null : group.mismatch(this, association.controller, namespace);
        if (namespace == null) {
            lose(association, "the target no longer has the namespace", true);
            exhaust();
        } else if (mismatch != null) {
            drop(association, true);
            giveUp(mismatch);
        } else if (!association.hasCacheEpochOf(namespace)) {
            lose(association, "the target's cache epoch changed", true);
        } else {
            follow(association, namespace);
        }
    }

    /** Ends the timers and any attempt. A working controller stays, until {@link #close}. */
    void stop() {
        cancelTimers();
        failures.settle();
        state = State.FAILED;
        detail = "the device is closed";
        if (watcher != null) {
            watcher.stop();
        }
        if (live == null && connection != null) {
            Futures.detach(connection.close());
        }
    }

    CompletableFuture<Void> close() {
        boolean working = live != null;
        live = null;
        return connection == null
                ? Futures.done()
                : Futures.ended(working ? connection.shutDown() : connection.close());
    }

    private CompletableFuture<Void> bringUp(Connection attempt) {
        long begunOrder = group.nextOrder();
        return attempt.open().thenCompose(controller -> {
            if (Inspector.isDiscovery(attempt, controller)) {
                return failedFuture(attempt.failure(
                        "identifying the controller",
                        Refusal.forGood("this is a discovery service, which has no namespaces: name a subsystem")));
            }
            // Events first, so that no change falls between the first look and them.
            Watcher events = new Watcher(attempt, controller);
            return events.enable()
                    .thenCompose(_ -> attempt.readKeepAliveTimeout())
                    .thenCompose(_ -> examine(attempt, controller))
                    .thenApply(findings -> new Association(this, attempt, findings, begunOrder, group.nextOrder()))
                    .thenCompose(association -> group.equip(association).thenCompose(_ -> goLive(association, events)));
        });
    }

    private CompletableFuture<Association.Findings> examine(Connection attempt, ControllerReport controller) {
        Namespaces namespaces = new Namespaces(attempt, controller);
        int wanted = options.ioQueues() + options.polledQueues();
        return namespaces
                .choose(attempt.uri.nsid())
                .thenCompose(namespace -> attempt.stage("checking the namespace", () -> check(controller, namespace)))
                .thenCompose(namespace -> namespaces
                        .commandSetLimits()
                        .thenCompose(limits -> attempt.stage(
                                        "asking for I/O queues",
                                        () -> attempt.admin.call(command -> Admin.setFeature(
                                                command, Admin.FEATURE_QUEUE_COUNT, Admin.encodeQueueCount(wanted))))
                                .thenApply(granted -> new Association.Findings(
                                        controller,
                                        namespace,
                                        Limits.of(controller, limits, namespace.blockSize()),
                                        Math.min(wanted, Admin.decodeQueueCount(granted.intValue()))))));
    }

    private CompletableFuture<Namespace> check(ControllerReport controller, Namespace namespace) throws Refusal {
        String mismatch = group.mismatch(this, controller, namespace);
        int blockSize = namespace.blockSize();
        int mostBytes = Math.min(DeviceMemory.ZEROES_BYTES, Limits.transferBytes(controller));
        if (mismatch != null) {
            throw Refusal.forGood(mismatch);
        } else if (blockSize == 0 || blockSize > mostBytes) {
            throw Refusal.forGood("the namespace's block size is not from 512 to " + mostBytes
                    + " bytes: format it with one that is");
        } else if (namespace.metadataBytes() != 0) {
            throw Refusal.forGood("the namespace has " + namespace.metadataBytes()
                    + " bytes of metadata in each block: format it without");
        }
        return completedFuture(namespace);
    }

    private CompletableFuture<Void> goLive(Association association, Watcher events) {
        if (earlyLoss != null || association.connection.isClosing()) {
            String reason = earlyLoss != null ? earlyLoss : "the connection was closed";
            return failedFuture(association.connection.failure("connecting the I/O queues", new IOException(reason)));
        }
        live = association;
        watcher = events;
        pause = FIRST_PAUSE;
        lossTimer.cancel();
        failures.settle();
        follow(association, association.namespace);
        group.onLive(association);
        events.start(association);
        return Futures.done();
    }

    private void follow(Association association, Namespace namespace) {
        State next = switch (namespace.anaCode) {
            case Namespace.NO_ANA, AnaLog.OPTIMIZED -> State.OPTIMIZED;
            case AnaLog.NON_OPTIMIZED -> State.NON_OPTIMIZED;
            default -> State.INACCESSIBLE;
        };
        if (next == State.INACCESSIBLE) {
            // A zero loss timeout is about connections; an ANA transition still gets time to finish.
            Duration most = options.controllerLossTimeout().isZero()
                    ? options.commandTimeout()
                    : options.controllerLossTimeout();
            startPatience(most.compareTo(options.fastIoFailTimeout()) < 0 ? most : options.fastIoFailTimeout());
            if (watcher != null && options.keepAliveTimeout().isZero()) {
                watcher.lookLater();
            }
        } else {
            patienceTimer.cancel();
            exhausted = false;
        }
        group.onNamespace(association, namespace, next != State.INACCESSIBLE);
        enter(
                next,
                next == State.INACCESSIBLE
                        ? "its ANA state is " + namespace.anaState().orElseThrow()
                        : "");
    }

    private void onAdminLost(String reason) {
        if (live != null) {
            lose(live, reason, false);
        } else {
            earlyLoss = reason;
        }
    }

    private void drop(Association lost, boolean adminWorks) {
        live = null;
        if (watcher != null) {
            watcher.stop();
        }
        lost.cache.onDisconnected();
        group.fencer.fence(lost, adminWorks);
    }

    private void beginOutage(String reason) {
        if (state == State.FAILED) {
            group.publish();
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
        startPatience(options.fastIoFailTimeout());
        enter(State.RECONNECTING, reason);
        pauseThenReconnect();
    }

    /** The old connection must be gone first: its registrations count against the memlock limit. */
    private void pauseThenReconnect() {
        Futures.when(connection == null ? Futures.done() : connection.closed, _ -> {
            if (state == State.RECONNECTING) {
                pause = pause.compareTo(options.reconnectDelay()) < 0 ? pause : options.reconnectDelay();
                pauseTimer.start(pause);
                pause = pause.multipliedBy(2);
            }
        });
    }

    private void reconnect() {
        Futures.when(connect(), failure -> {
            if (failure == null || state != State.RECONNECTING) {
                return;
            }
            if (Refusal.isFinal(failure)) {
                giveUp(reason(failure));
            } else {
                failures.problem(report().uri() + ": cannot reconnect: " + reason(failure));
                enter(State.RECONNECTING, reason(failure));
                pauseThenReconnect();
            }
        });
    }

    private void startPatience(Duration patience) {
        if (!exhausted && !patienceTimer.isRunning() && !patience.equals(Options.FOREVER)) {
            patienceTimer.start(patience);
        }
    }

    private void exhaust() {
        exhausted = true;
        group.publish();
    }

    private void giveUp(String reason) {
        cancelTimers();
        failures.settle();
        exhausted = true;
        enter(State.FAILED, reason);
        if (connection != null) {
            Futures.detach(connection.close());
        }
    }

    private void cancelTimers() {
        List.of(pauseTimer, lossTimer, patienceTimer).forEach(Timer::cancel);
    }

    private void enter(State next, String why) {
        boolean changed = next != state;
        state = next;
        detail = why;
        group.onPathChange(this, changed);
    }

    private String reason(Throwable failure) {
        return connection == null ? Futures.message(failure) : connection.reason(failure);
    }
}
