package io.nvmf4j.initiator.internal.multipath;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.jfr.FlightEvents;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.internal.controller.Association;
import io.nvmf4j.initiator.internal.controller.Fence;
import io.nvmf4j.initiator.internal.controller.HostController;
import io.nvmf4j.initiator.internal.controller.RefusedException;
import io.nvmf4j.initiator.internal.model.IdentifiedController;
import io.nvmf4j.proto.admin.IdentifyController;
import io.nvmf4j.proto.admin.VendorExtension;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Decides when a device's lost controllers can no longer write (Base 2.2 section 9.6). Without that, a stalled write
 * could land after its retry, and overwrite what the caller wrote next. The control reactor owns it.
 *
 * <p>A lost controller is fenced when it confirms a reset, when an nvmf4j target confirms End Controller, when a new
 * instance of that target holds the storage's lock, or when its keep-alive timeout must have expired. A timeout does
 * not prove that the disk has finished a write. So an nvmf4j target is asked whenever it is reachable. If the timeout
 * expired while it was not, a new controller there carries no I/O until the target has answered.
 */
public final class Fencer {
    /** Time for the commands that a target had begun when it ended the controller. Its CQT field may ask for more. */
    public static final Duration QUIESCE = Duration.ofSeconds(2);

    private static final System.Logger LOG = System.getLogger(Fencer.class.getName());

    /** The limit for each admin queue, which leaves room for Keep Alive. */
    private static final int MAX_END_COMMANDS = 8;

    private static final int MAX_REMEMBERED = 64;

    private final Reactor control;
    private final ControlGuard guard;
    private final Options options;
    private final boolean enabled;
    private final Runnable onDecision;
    private final List<LostController> lostControllers = new ArrayList<>();
    private final List<Association> liveControllers = new ArrayList<>();

    Fencer(Reactor control, ControlGuard guard, Options options, boolean enabled, Runnable onDecision) {
        this.control = control;
        this.guard = guard;
        this.options = options;
        this.enabled = enabled;
        this.onDecision = onDecision;
    }

    /** Adds a new controller, through which lost ones can be fenced. It may carry I/O once the future completes. */
    CompletableFuture<Void> admit(Association live) {
        liveControllers.add(live);
        Futures.when(live.controller.closed, _ -> liveControllers.remove(live));
        review();
        return Futures.all(lostControllers.stream()
                .filter(entry -> entry.is(Fence.State.FENCED) && entry.association.isSameInstance(live))
                .map(entry -> entry.answered));
    }

    /** Closes a controller that carried I/O, and begins to fence it. */
    void fence(Association lost, boolean adminWorks) {
        liveControllers.remove(lost);
        HostController controller = lost.controller;
        if (!enabled) {
            decide(lost, Fence.State.FENCED);
            Futures.detach(controller.close());
            return;
        }
        LostController entry = new LostController(lost);
        lostControllers.add(entry);
        boolean resets = adminWorks && !lost.isNvmf4j;
        guard.when(resets ? controller.reset() : Futures.done(), failure -> {
            // After a command timeout the disk may still be working on the write, yet Linux confirms a reset.
            boolean wasReset = resets && failure == null && !lost.fence.commandTimedOut;
            // The keep-alive timeout is counted from when nothing more can be sent.
            guard.when(controller.close(), _ -> startTimers(entry, wasReset));
        });
        review();
    }

    /** Fails every write in doubt now, as if its wait had timed out. */
    void timeOutAll() {
        List.copyOf(lostControllers).forEach(LostController::onTimeout);
    }

    /** Fails every write in doubt now, and forgets the lost controllers. It is for a device that will not reconnect. */
    void giveUp() {
        for (LostController entry : List.copyOf(lostControllers)) {
            markUnknown(entry);
            forget(entry);
        }
    }

    /** Twice the timeout as the target rounds it (three times with traffic-based keep-alive), plus quiesce time. */
    private static Duration keepAliveExpiry(IdentifiedController info, Duration keepAliveTimeout) {
        long unitMillis = Math.max(info.keepAliveGranularity().toMillis(), 1000);
        long roundedMillis = Math.ceilDiv(keepAliveTimeout.toMillis(), unitMillis) * unitMillis;
        boolean traffic = IdentifyController.CTRATT.has(info.page(), IdentifyController.CTRATT_TRAFFIC_KEEPS_ALIVE);
        return Duration.ofMillis(roundedMillis * (traffic ? 3 : 2)).plus(quiesce(info));
    }

    private static Duration quiesce(IdentifiedController info) {
        return Duration.ofMillis(Math.max(IdentifyController.CQT.get(info.page()), QUIESCE.toMillis()));
    }

    private void startTimers(LostController entry, boolean wasReset) {
        if (!lostControllers.contains(entry)) {
            return;
        }
        entry.wasReset = wasReset;
        IdentifiedController info = entry.association.info;
        if (wasReset || !options.keepAliveTimeout().isZero()) {
            Duration wait = wasReset
                    ? quiesce(info)
                    : keepAliveExpiry(info, entry.association.controller.keepAliveTimeoutInForce());
            // A target may report a timeout of weeks. A caller waits no longer for it than for a lost path.
            Duration most = Collections.max(List.of(
                    keepAliveExpiry(info, options.keepAliveTimeout()).plus(options.commandTimeout()),
                    options.controllerLossTimeout()));
            // Timers count from the start of the turn, which may have been long before the controller was closed.
            long turnNanos = control.clock().nanoTime() - control.nowNanos();
            Duration giveUp = Collections.min(List.of(wait.plus(options.commandTimeout()), most));
            entry.fencedTimer.start(wait.plusNanos(turnNanos));
            entry.giveUpTimer.start(giveUp.plusNanos(turnNanos));
        } else {
            entry.giveUpTimer.start(entry.association.isNvmf4j ? options.connectTimeout() : Duration.ZERO);
        }
    }

    private void review() {
        List.copyOf(lostControllers).forEach(this::review);
        List<LostController> decided = lostControllers.stream()
                .filter(entry -> !entry.is(Fence.State.MAY_STILL_WRITE))
                .toList();
        decided.stream().limit(Math.max(decided.size() - MAX_REMEMBERED, 0)).forEach(this::forget);
    }

    private void review(LostController entry) {
        Association lost = entry.association;
        List<Association> open = liveControllers.stream()
                .filter(live -> !live.controller.isClosing())
                .toList();
        if (open.stream().anyMatch(live -> hasTakenLockFrom(live, lost))) {
            declareFenced(entry, "a new instance's lock");
            forget(entry);
            return;
        }
        List<Association> askable = open.stream()
                .filter(live -> !entry.answered.isDone() && live.isSameInstance(lost))
                .toList();
        if (askable.isEmpty() && entry.expired) {
            declareFenced(entry, entry.wasReset ? "a confirmed reset" : "the keep-alive clock");
            if (!lost.isNvmf4j || entry.answered.isDone()) {
                forget(entry);
            }
        }
        // Ask through all of them, since any one may be dead without our knowing it yet.
        for (Association live : askable) {
            long outstanding = lostControllers.stream()
                    .filter(other -> other.asked.contains(live))
                    .count();
            if (!entry.asked.contains(live) && outstanding < MAX_END_COMMANDS) {
                sendEndController(live, entry);
            }
        }
    }

    /** Whether another target instance was seen to hold the storage's lock after the lost controller's instance did. */
    private static boolean hasTakenLockFrom(Association live, Association lost) {
        UUID lock = lost.storageLock();
        return lock != null
                && lock.equals(live.storageLock())
                && !live.isSameInstance(lost)
                && live.connectSequence > lost.identifySequence;
    }

    private void sendEndController(Association live, LostController entry) {
        entry.asked.add(live);
        Association lost = entry.association;
        CompletableFuture<Long> answer = live.controller.admin.call(
                command -> VendorExtension.endController(command, lost.instance(), lost.controllerSerial()));
        guard.when(answer, failure -> control.execute(() -> guard.run(() -> onEndResponse(live, entry, failure))));
    }

    private void onEndResponse(Association live, LostController entry, @Nullable Throwable failure) {
        entry.asked.remove(live);
        if (failure == null) {
            declareFenced(entry, "the target's word");
            forget(entry);
        } else if (RefusedException.statusCodeOf(failure) >= 0) {
            Futures.complete(entry.answered);
        } else {
            liveControllers.remove(live);
        }
        review();
    }

    private void declareFenced(LostController entry, String proof) {
        Association lost = entry.association;
        if (lost.fence.state() == Fence.State.MAY_STILL_WRITE) {
            LOG.log(Level.DEBUG, () -> lost.info + " is fenced by " + proof);
            entry.event.finish(proof);
        }
        decide(lost, Fence.State.FENCED);
    }

    private void markUnknown(LostController entry) {
        if (entry.is(Fence.State.MAY_STILL_WRITE)) {
            entry.event.finish(null);
        }
        decide(entry.association, Fence.State.UNKNOWN);
    }

    private void forget(LostController entry) {
        lostControllers.remove(entry);
        entry.fencedTimer.cancel();
        entry.giveUpTimer.cancel();
        Futures.complete(entry.answered);
    }

    private void decide(Association lost, Fence.State state) {
        if (lost.fence.decide(state)) {
            onDecision.run();
        }
    }

    /** A lost controller whose end the target has not confirmed. */
    private final class LostController {
        final Association association;
        final List<Association> asked = new ArrayList<>();
        final CompletableFuture<Void> answered = new CompletableFuture<>();
        final Timer fencedTimer = guard.timer(this::onExpiry);
        final Timer giveUpTimer = guard.timer(this::onTimeout);
        final FlightEvents.Fence event;
        boolean wasReset;
        boolean expired;

        LostController(Association association) {
            this.association = association;
            this.event = FlightEvents.fence(association.namespace.uri().toString(), association.info.controllerId());
        }

        boolean is(Fence.State state) {
            return association.fence.state() == state;
        }

        private void onExpiry() {
            expired = true;
            review();
        }

        private void onTimeout() {
            markUnknown(this);
            if (!association.isNvmf4j) {
                forget(this);
            }
        }
    }
}
