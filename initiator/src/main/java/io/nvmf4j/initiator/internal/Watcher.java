package io.nvmf4j.initiator.internal;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.initiator.ReservationNotice;
import io.nvmf4j.proto.Admin;
import io.nvmf4j.proto.AsyncEvent;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.IdentifyController;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.ReservationLog;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Follows one controller's asynchronous events, and looks at the namespace again after each. The control reactor owns it. */
final class Watcher {
    /** Paces the commands that keep failing with a path error while the log says that all is well. */
    private static final Duration LOOK_DELAY = Duration.ofMillis(100);

    private static final Duration RECHECK_DELAY = Duration.ofSeconds(10);

    private static final int CHANGED_LIST_BYTES = 4096;
    private static final int MAX_NOTICES = 256;

    private final Connection connection;
    private final Namespaces namespaces;
    private final int events;
    private final Timer lookTimer;
    private final Timer recheckTimer;
    private @Nullable Association association;
    private boolean looking;
    private boolean lookAgain;
    private boolean listChanged;
    private boolean hasNotices;

    Watcher(Connection connection, ControllerReport controller) {
        this.connection = connection;
        this.namespaces = new Namespaces(connection, controller);
        this.events = IdentifyController.OAES.getInt(controller.page)
                & (AsyncEvent.NAMESPACES_CHANGED.bit() | AsyncEvent.ANA_CHANGED.bit());
        this.lookTimer = connection.control.timer(this::look);
        this.recheckTimer = connection.control.timer(this::look);
    }

    /** Asks for the events. A target that refuses is used without them. */
    CompletableFuture<Void> enable() {
        if (events == 0) {
            return Futures.done();
        }
        return connection.stage(
                "enabling events",
                () -> connection
                        .admin
                        .call(command -> Admin.setFeature(command, Admin.FEATURE_ASYNC_EVENTS, events))
                        .thenRun(this::awaitEvent)
                        .exceptionallyCompose(failure -> Refusal.codeOf(failure) < 0
                                ? CompletableFuture.failedFuture(failure)
                                : Futures.done()));
    }

    /** Reports to the path from now on, beginning with whatever happened while it connected. */
    void start(Association live) {
        association = live;
        if (lookAgain) {
            look();
        }
    }

    void stop() {
        association = null;
        lookTimer.cancel();
        recheckTimer.cancel();
    }

    /** For a path that carries no I/O. Without keep-alive, nothing else would show that its connection died in silence. */
    void lookLater() {
        recheckTimer.start(RECHECK_DELAY);
    }

    void lookSoon() {
        if (!lookTimer.isRunning()) {
            lookTimer.start(LOOK_DELAY);
        }
    }

    private void awaitEvent() {
        CompletableFuture<Long> event = connection.admin.call(command -> command.reset(Opcode.ASYNC_EVENT_REQUEST, 0));
        Futures.when(event, failure -> {
            if (failure == null) {
                listChanged |=
                        AsyncEvent.ofResult(event.resultNow()).equals(Optional.of(AsyncEvent.NAMESPACES_CHANGED));
                hasNotices |= AsyncEvent.ofResult(event.resultNow()).equals(Optional.of(AsyncEvent.RESERVATION_NOTICE));
                look();
                awaitEvent();
            }
        });
    }

    private void look() {
        Association live = association;
        lookAgain = live == null || looking;
        if (live == null || looking) {
            return;
        }
        looking = true;
        CompletableFuture<Optional<Namespace>> seen =
                unmask().thenCompose(_ -> readNotices(live)).thenCompose(_ -> namespaces.read(live.namespace.nsid()));
        Futures.when(seen, failure -> {
            looking = false;
            if (association == null) {
                return;
            }
            if (failure != null) {
                live.path.lose(live, connection.reason(failure), false);
            } else {
                live.path.onLook(live, seen.resultNow().orElse(null));
            }
            if (lookAgain) {
                look();
            }
        });
    }

    /** A target that refuses the log is used without it. */
    private CompletableFuture<Void> readNotices(Association live) {
        if (!hasNotices) {
            return Futures.done();
        }
        hasNotices = false;
        return connection.stage(
                "reading the reservation notices",
                () -> readNotices(live, MAX_NOTICES)
                        .exceptionallyCompose(failure -> Refusal.codeOf(failure) < 0
                                ? CompletableFuture.failedFuture(failure)
                                : Futures.done()));
    }

    private CompletableFuture<Void> readNotices(Association live, int most) {
        return connection
                .admin
                .read(
                        ReservationLog.BYTES,
                        command -> Admin.getLog(command, Admin.LOG_RESERVATIONS, 0, 0, ReservationLog.BYTES, false))
                .thenCompose(page -> {
                    int type = ReservationLog.TYPE.getInt(page);
                    ReservationNotice notice = switch (type) {
                        case ReservationLog.REGISTRATION_PREEMPTED -> ReservationNotice.REGISTRATION_PREEMPTED;
                        case ReservationLog.RESERVATION_RELEASED -> ReservationNotice.RESERVATION_RELEASED;
                        case ReservationLog.RESERVATION_PREEMPTED -> ReservationNotice.RESERVATION_PREEMPTED;
                        default -> null;
                    };
                    if (notice != null && ReservationLog.NSID.getInt(page) == live.namespace.nsid()) {
                        live.path.announcer().announce(listener -> listener.onReservationNotice(notice));
                    }
                    return type == 0 || most == 1 ? Futures.done() : readNotices(live, most - 1);
                });
    }

    /** The next change of namespaces is reported only once the list of this one was read. */
    private CompletableFuture<?> unmask() {
        if (!listChanged) {
            return Futures.done();
        }
        listChanged = false;
        return connection.stage(
                "reading the changed namespaces",
                () -> connection.admin.read(
                        CHANGED_LIST_BYTES,
                        command -> Admin.getLog(
                                command,
                                Admin.LOG_CHANGED_NAMESPACES,
                                Command.ALL_NAMESPACES,
                                0,
                                CHANGED_LIST_BYTES,
                                false)));
    }
}
