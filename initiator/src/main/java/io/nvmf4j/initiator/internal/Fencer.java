package io.nvmf4j.initiator.internal;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.jfr.FlightEvents;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.proto.Extension;
import io.nvmf4j.proto.IdentifyController;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;

/**
 * Decides when a device's lost controllers can write no more. Otherwise a stalled write could land after its retry, and
 * erase what the caller wrote next. The control reactor owns it.
 *
 * <p>The proof is a confirmed reset, our own target's word, or the keep-alive clock. The clock says nothing of a write
 * that hangs in the target's disk. So while our own target can be asked, only its word counts; and if the clock ran out
 * while it could not, a new controller there carries no I/O until it has answered.
 */
final class Fencer {
    /** For commands that a target had already begun when it ended the controller, unless its CQT asks for more. */
    static final Duration QUIESCE = Duration.ofSeconds(2);

    private static final System.Logger LOG = System.getLogger(Fencer.class.getName());

    /** Leaves most of the admin queue to keep-alive. */
    private static final int MAX_QUESTIONS = 8;

    private static final int MAX_REMEMBERED = 64;

    private final Reactor control;
    private final Options options;
    private final boolean enabled;
    private final Runnable onDecision;
    private final List<Suspect> suspects = new ArrayList<>();
    private final List<Association> witnesses = new ArrayList<>();

    Fencer(Reactor control, Options options, boolean enabled, Runnable onDecision) {
        this.control = control;
        this.options = options;
        this.enabled = enabled;
        this.onDecision = onDecision;
    }

    /** Takes a new controller as a witness. It may carry I/O once the future completes. */
    CompletableFuture<Void> admit(Association witness) {
        witnesses.add(witness);
        Futures.when(witness.connection.closed, _ -> witnesses.remove(witness));
        review();
        return Futures.all(suspects.stream()
                .filter(suspect ->
                        suspect.lost.fence.state() == Fence.State.FENCED && suspect.lost.isSameInstance(witness))
                .map(suspect -> suspect.answered)
                .toList());
    }

    /** Closes a controller that carried I/O, and begins to fence it. */
    void fence(Association lost, boolean adminWorks) {
        witnesses.remove(lost);
        Connection connection = lost.connection;
        if (!enabled) {
            decide(lost, Fence.State.FENCED);
            Futures.detach(connection.close());
            return;
        }
        Suspect suspect = new Suspect(lost);
        suspects.add(suspect);
        boolean resets = adminWorks && !lost.isOurs;
        Futures.when(resets ? connection.reset() : Futures.done(), failure -> {
            // After a command timeout the disk may still hold the write, and Linux confirms a reset regardless.
            boolean wasReset = resets && failure == null && !lost.fence.commandTimedOut;
            // The clock runs from when no more can be sent.
            Futures.when(connection.close(), _ -> startClock(suspect, wasReset));
        });
        review();
    }

    /** Fails every write in doubt now, for a device that may not wait. */
    void giveUp() {
        for (Suspect suspect : List.copyOf(suspects)) {
            despair(suspect);
            forget(suspect);
        }
    }

    /** Twice the keep-alive timeout as the target rounds it, or three times if other traffic counts as keep-alive. */
    static Duration clock(ControllerReport controller, Duration keepAliveTimeout) {
        long unitMillis = Math.max(controller.keepAliveGranularity().toMillis(), 1000);
        long roundedMillis = Math.ceilDiv(keepAliveTimeout.toMillis(), unitMillis) * unitMillis;
        boolean traffic = IdentifyController.CTRATT.has(controller.page, IdentifyController.CTRATT_TRAFFIC_KEEPS_ALIVE);
        return Duration.ofMillis(roundedMillis * (traffic ? 3 : 2)).plus(quiesce(controller));
    }

    private static Duration quiesce(ControllerReport controller) {
        return Duration.ofMillis(Math.max(IdentifyController.CQT.get(controller.page), QUIESCE.toMillis()));
    }

    private void startClock(Suspect suspect, boolean wasReset) {
        if (!suspects.contains(suspect)) {
            return;
        }
        suspect.wasReset = wasReset;
        ControllerReport controller = suspect.lost.controller;
        if (wasReset || !options.keepAliveTimeout().isZero()) {
            Duration wait = wasReset
                    ? quiesce(controller)
                    : clock(controller, suspect.lost.connection.keepAliveTimeoutInForce());
            // A target may state a timeout of weeks. It holds a caller no longer than a lost path would.
            Duration most = Collections.max(List.of(
                    clock(controller, options.keepAliveTimeout()).plus(options.commandTimeout()),
                    options.controllerLossTimeout()));
            suspect.clock.start(wait);
            suspect.patience.start(Collections.min(List.of(wait.plus(options.commandTimeout()), most)));
        } else {
            suspect.patience.start(suspect.lost.isOurs ? options.connectTimeout() : Duration.ZERO);
        }
    }

    private void review() {
        List.copyOf(suspects).forEach(this::review);
        List<Suspect> decided = suspects.stream()
                .filter(suspect -> suspect.lost.fence.state() != Fence.State.OPEN)
                .toList();
        decided.stream().limit(Math.max(decided.size() - MAX_REMEMBERED, 0)).forEach(this::forget);
    }

    private void review(Suspect suspect) {
        Association lost = suspect.lost;
        List<Association> live = witnesses.stream()
                .filter(witness -> !witness.connection.isClosing())
                .toList();
        if (live.stream().anyMatch(witness -> succeeds(witness, lost))) {
            confirm(suspect, "a new instance's lock");
            return;
        }
        List<Association> askable = live.stream()
                .filter(witness -> !suspect.answered.isDone() && witness.isSameInstance(lost))
                .toList();
        if (askable.isEmpty() && suspect.clockRanOut) {
            declareFenced(suspect, suspect.wasReset ? "a confirmed reset" : "the keep-alive clock");
            if (!lost.isOurs || suspect.answered.isDone()) {
                forget(suspect);
            }
        }
        // All of them, since any one may be dead without our knowing yet.
        for (Association witness : askable) {
            if (!suspect.asked.contains(witness)
                    && suspects.stream()
                                    .filter(other -> other.asked.contains(witness))
                                    .count()
                            < MAX_QUESTIONS) {
                ask(witness, suspect);
            }
        }
    }

    /** Whether another instance was seen to hold the storage's lock after the lost controller's did. */
    private static boolean succeeds(Association witness, Association lost) {
        UUID lock = lost.storageLock();
        return lock != null
                && lock.equals(witness.storageLock())
                && !witness.isSameInstance(lost)
                && witness.begunOrder > lost.identifiedOrder;
    }

    private void ask(Association witness, Suspect suspect) {
        suspect.asked.add(witness);
        Association lost = suspect.lost;
        CompletableFuture<Long> answer = witness.connection.admin.call(
                command -> Extension.endController(command, lost.instance(), lost.serial()));
        Futures.when(
                answer,
                failure -> control.execute(() -> {
                    suspect.asked.remove(witness);
                    if (failure == null) {
                        confirm(suspect, "the target's word");
                    } else if (Refusal.codeOf(failure) >= 0) {
                        Futures.complete(suspect.answered);
                    } else {
                        witnesses.remove(witness);
                    }
                    review();
                }));
    }

    private void confirm(Suspect suspect, String proof) {
        declareFenced(suspect, proof);
        forget(suspect);
    }

    private void declareFenced(Suspect suspect, String proof) {
        Association lost = suspect.lost;
        if (lost.fence.state() == Fence.State.OPEN) {
            LOG.log(Level.DEBUG, () -> lost.controller + " is fenced by " + proof);
            suspect.event.finish(proof);
        }
        decide(lost, Fence.State.FENCED);
    }

    private void despair(Suspect suspect) {
        if (suspect.lost.fence.state() == Fence.State.OPEN) {
            suspect.event.finish(null);
        }
        decide(suspect.lost, Fence.State.UNKNOWN);
    }

    private void forget(Suspect suspect) {
        suspects.remove(suspect);
        suspect.clock.cancel();
        suspect.patience.cancel();
        Futures.complete(suspect.answered);
    }

    private void decide(Association lost, Fence.State state) {
        if (lost.fence.decide(state)) {
            onDecision.run();
        }
    }

    /** A lost controller whose end nobody has confirmed. */
    private final class Suspect {
        final Association lost;
        final List<Association> asked = new ArrayList<>();
        final CompletableFuture<Void> answered = new CompletableFuture<>();
        final Timer clock = control.timer(this::onClock);
        final Timer patience = control.timer(this::onImpatience);
        final FlightEvents.Fence event;
        boolean wasReset;
        boolean clockRanOut;

        Suspect(Association lost) {
            this.lost = lost;
            this.event = FlightEvents.fence(lost.path.report().uri().toString(), lost.controller.controllerId());
        }

        private void onClock() {
            clockRanOut = true;
            review();
        }

        private void onImpatience() {
            despair(this);
            if (!lost.isOurs) {
                forget(this);
            }
        }
    }
}
