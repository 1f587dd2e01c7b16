package io.nvmf4j.initiator.internal.controller;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.initiator.ReservationNotice;
import io.nvmf4j.initiator.internal.model.IdentifiedNamespace;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.admin.AsyncEvent;
import io.nvmf4j.proto.admin.IdentifyController;
import io.nvmf4j.proto.nvm.ReservationLog;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Receives a controller's asynchronous events, and rescans the namespace after each. The control reactor owns it. */
public final class AsyncEventHandler {
    /** Commands that got a path error wait for the rescan. This delay paces them if the ANA log shows no problem. */
    private static final Duration RESCAN_DELAY = Duration.ofMillis(100);

    private static final Duration RECHECK_DELAY = Duration.ofSeconds(10);

    private static final int CHANGED_LIST_BYTES = 4096;
    private static final int MAX_NOTICES = 256;

    private final HostController controller;
    private final HostAdminQueue admin;
    private final int events;
    private final Timer rescanTimer;
    private final Timer recheckTimer;
    private @Nullable Association association;
    private boolean scanning;
    private boolean rescanWanted;
    private boolean listChanged;
    private boolean hasNotices;

    public AsyncEventHandler(HostController controller) {
        this.controller = controller;
        this.admin = controller.admin;
        this.events = IdentifyController.OAES.getInt(controller.info().page())
                & (AsyncEvent.NAMESPACES_CHANGED.bit() | AsyncEvent.ANA_CHANGED.bit());
        this.rescanTimer = controller.control.timer(this::rescan);
        this.recheckTimer = controller.control.timer(this::rescan);
    }

    /** Enables the events. If the target refuses, the controller is used without them. */
    public CompletableFuture<Void> enable() {
        if (events == 0) {
            return Futures.done();
        }
        Consumer<Command> setFeatures = command -> Admin.setFeature(command, Admin.FEATURE_ASYNC_EVENTS, events);
        return controller.optionalStage(
                "enabling events", () -> admin.call(setFeatures).thenRun(this::awaitEvent));
    }

    /** Starts to report to the association's listener, including events that came while the controller was set up. */
    public void start(Association live) {
        association = live;
        if (rescanWanted) {
            rescan();
        }
    }

    public void stop() {
        association = null;
        rescanTimer.cancel();
        recheckTimer.cancel();
    }

    /** For a path without I/O and without keep-alive, where nothing else would detect a dead connection. */
    public void rescanLater() {
        recheckTimer.start(RECHECK_DELAY);
    }

    public void rescanSoon() {
        if (!rescanTimer.isRunning()) {
            rescanTimer.start(RESCAN_DELAY);
        }
    }

    private void awaitEvent() {
        CompletableFuture<Long> event = admin.call(command -> command.reset(Opcode.ASYNC_EVENT_REQUEST, 0));
        Futures.when(event, failure -> {
            if (failure == null) {
                AsyncEvent reported = AsyncEvent.ofResult(event.resultNow()).orElse(null);
                listChanged |= reported == AsyncEvent.NAMESPACES_CHANGED;
                hasNotices |= reported == AsyncEvent.RESERVATION_NOTICE;
                rescan();
                awaitEvent();
            }
        });
    }

    private void rescan() {
        Association live = association;
        rescanWanted = live == null || scanning;
        if (live == null || scanning) {
            return;
        }
        scanning = true;
        CompletableFuture<Optional<IdentifiedNamespace>> seen = readChangedNamespaces()
                .thenCompose(_ -> readNotices(live))
                .thenCompose(_ -> new NamespaceScanner(controller).read(live.namespace.nsid()));
        Futures.when(seen, failure -> {
            scanning = false;
            if (association == null) {
                return;
            }
            if (failure != null) {
                live.listener.onLost(live, controller.reason(failure), false);
            } else {
                live.listener.onNamespace(live, seen.resultNow().orElse(null));
            }
            if (rescanWanted) {
                rescan();
            }
        });
    }

    /** Reads the Reservation Notification log page until it is empty. A target may refuse it. */
    private CompletableFuture<Void> readNotices(Association live) {
        if (!hasNotices) {
            return Futures.done();
        }
        hasNotices = false;
        return controller.optionalStage("reading the reservation notices", () -> readNotices(live, MAX_NOTICES));
    }

    private CompletableFuture<Void> readNotices(Association live, int most) {
        return admin.readLog(Admin.LOG_RESERVATIONS, 0, 0, ReservationLog.BYTES).thenCompose(page -> {
            int type = ReservationLog.TYPE.getInt(page);
            ReservationNotice notice = switch (type) {
                case ReservationLog.REGISTRATION_PREEMPTED -> ReservationNotice.REGISTRATION_PREEMPTED;
                case ReservationLog.RESERVATION_RELEASED -> ReservationNotice.RESERVATION_RELEASED;
                case ReservationLog.RESERVATION_PREEMPTED -> ReservationNotice.RESERVATION_PREEMPTED;
                default -> null;
            };
            if (notice != null && ReservationLog.NSID.getInt(page) == live.namespace.nsid()) {
                live.listener.onReservationNotice(notice);
            }
            return type == 0 || most == 1 ? Futures.done() : readNotices(live, most - 1);
        });
    }

    /** The controller reports no further namespace change until this log page has been read. */
    private CompletableFuture<?> readChangedNamespaces() {
        if (!listChanged) {
            return Futures.done();
        }
        listChanged = false;
        return controller.stage(
                "reading the changed namespaces",
                () -> admin.readLog(Admin.LOG_CHANGED_NAMESPACES, Command.ALL_NAMESPACES, 0, CHANGED_LIST_BYTES));
    }
}
