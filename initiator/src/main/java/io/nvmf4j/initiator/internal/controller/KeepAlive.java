package io.nvmf4j.initiator.internal.controller;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.diagnosis.Diagnosis;
import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.reactor.Deadline;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Text;
import java.time.Duration;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Sends one controller's Keep Alive commands, and knows whether the host was too slow to send one in time. A target
 * counts its timeout from Connect, but takes Keep Alive only once the controller is enabled. The control reactor owns
 * it.
 */
final class KeepAlive {
    private enum State {
        OFF,
        /** The target's timer runs, and the controller is not enabled yet. */
        CONNECTED,
        ENABLED
    }

    private final Reactor control;
    private final HostAdminQueue admin;
    private final Duration timeout;
    private final Consumer<Throwable> onFailure;
    private final Timer timer;
    private final Deadline deadline;
    private State state = State.OFF;
    private boolean outstanding;

    /** When Connect or the last Keep Alive that was answered was sent, plus the time that the target took since. */
    private long renewedNanos;

    KeepAlive(Reactor control, HostAdminQueue admin, Duration timeout, Consumer<Throwable> onFailure) {
        this.control = control;
        this.admin = admin;
        this.timeout = timeout;
        this.onFailure = onFailure;
        this.timer = control.timer(this::send);
        this.deadline = new Deadline(
                control,
                "--keep-alive-tmo",
                () -> null,
                () -> onFailure.accept(HostController.noAnswer(timeout)),
                onFailure::accept);
    }

    void onConnectSent() {
        state = timeout.isZero() ? State.OFF : State.CONNECTED;
        renewedNanos = nowNanos();
    }

    /** While no Keep Alive can be sent, the time that the target takes for other commands is not the host's delay. */
    void onWaited(long nanos) {
        if (state == State.CONNECTED) {
            renewedNanos += nanos;
        }
    }

    void onEnabled() {
        if (state == State.CONNECTED) {
            state = State.ENABLED;
            schedule();
        }
    }

    void stop() {
        state = State.OFF;
        timer.cancel();
        deadline.cancel();
    }

    /** The admin queue has failed. A stage may go on waiting for the target, and that time is not the host's delay. */
    void onLost() {
        if (!isOverdue()) {
            stop();
        }
    }

    /** Explains the loss of the controller, if the target had reason to end it. */
    Optional<Diagnosis> explainLoss(String reason) {
        if (!isOverdue()) {
            return Optional.empty();
        }
        return Optional.of(FailureCause.HOST_STALLED.seen(
                reason + ", after this host was too slow to send a Keep Alive within " + Text.duration(timeout),
                "check this machine's load and the JVM's pauses, or raise --keep-alive-tmo"));
    }

    private boolean isOverdue() {
        long delayNanos = nowNanos() - renewedNanos - (outstanding ? deadline.waitedNanos() : 0);
        return state != State.OFF && delayNanos >= timeout.toNanos();
    }

    /** Keep Alive is sent after a third of the timeout, so this JVM may pause for more than half of it. */
    private void schedule() {
        timer.start(renewedNanos + timeout.toNanos() / 3 - control.nowNanos());
    }

    private void send() {
        long sentNanos = nowNanos();
        outstanding = true;
        deadline.start(timeout);
        Futures.when(
                Futures.attempt(() -> admin.call(command -> command.reset(Opcode.KEEP_ALIVE, 0))),
                failure -> onAnswer(sentNanos, failure));
    }

    private void onAnswer(long sentNanos, @Nullable Throwable failure) {
        deadline.cancel();
        if (state == State.OFF) {
            return;
        }
        if (failure == null) {
            outstanding = false;
            renewedNanos = sentNanos + deadline.waitedNanos();
            schedule();
        } else {
            onFailure.accept(failure);
        }
    }

    private long nowNanos() {
        return control.clock().nanoTime();
    }
}
