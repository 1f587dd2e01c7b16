package io.nvmf4j.core.reactor;

import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.time.Duration;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A host's wait for a target, in which only the target's time counts. Its reactor's thread owns it, and that must be
 * the reactor that reads the answer.
 *
 * <p>Time is counted in short periods. A period is the host's own if it ends while the host has work to do, or if it
 * ends late, as after a slow turn or a pause of the process. Otherwise it is the target's, and the reactor has polled
 * for the answer as it ended. The host's own time has a longer limit, so the wait ends even if the host is stuck.
 */
public final class Deadline {
    private static final int PERIODS = 32;
    private static final long MIN_PERIOD_NANOS = 1_000_000;
    private static final long MAX_PERIOD_NANOS = 250_000_000;

    /** A timer is this late on any busy machine. */
    private static final long USUAL_DELAY_NANOS = 20_000_000;

    private static final int OWN_TIMEOUTS = 6;
    private static final Duration MIN_OWN_LIMIT = Duration.ofMinutes(1);

    private final Reactor reactor;
    private final String option;
    private final Supplier<@Nullable String> ownWork;
    private final Runnable onSilence;
    private final Consumer<IOException> onStuck;
    private final Timer timer;
    private Duration timeout = Duration.ZERO;
    private long waitedNanos;
    private long ownNanos;
    private long periodStartNanos;
    private long periodEndNanos;

    /** Makes a deadline for a part of connecting. */
    public Deadline(
            Reactor reactor, Supplier<@Nullable String> ownWork, Runnable onSilence, Consumer<IOException> onStuck) {
        this(reactor, "--connect-timeout", ownWork, onSilence, onStuck);
    }

    /**
     * Makes a deadline that is not running.
     *
     * @param option the option that sets its timeout
     * @param ownWork says what the host is doing, such as "registering memory", or null if it only waits for the target
     * @param onSilence is called when the target has used up the timeout
     * @param onStuck is called instead, with the failure to report, when the host has used up {@link #ownLimit}
     */
    public Deadline(
            Reactor reactor,
            String option,
            Supplier<@Nullable String> ownWork,
            Runnable onSilence,
            Consumer<IOException> onStuck) {
        this.reactor = reactor;
        this.option = option;
        this.ownWork = ownWork;
        this.onSilence = onSilence;
        this.onStuck = onStuck;
        this.timer = reactor.timer(this::onPeriodEnd);
    }

    /** How long the host's own work may take beside a wait with this timeout. */
    public static Duration ownLimit(Duration timeout) {
        Duration limit = timeout.multipliedBy(OWN_TIMEOUTS);
        return limit.compareTo(MIN_OWN_LIMIT) > 0 ? limit : MIN_OWN_LIMIT;
    }

    public void start(Duration targetTimeout) {
        timeout = targetTimeout;
        waitedNanos = 0;
        ownNanos = 0;
        startPeriod(reactor.clock().nanoTime());
    }

    public void cancel() {
        timer.cancel();
    }

    /** The target's time since the start, in whole periods. */
    public long waitedNanos() {
        return waitedNanos;
    }

    private long periodNanos() {
        return Math.clamp(timeout.toNanos() / PERIODS, MIN_PERIOD_NANOS, MAX_PERIOD_NANOS);
    }

    private void startPeriod(long nowNanos) {
        periodStartNanos = nowNanos;
        periodEndNanos = nowNanos + Math.min(periodNanos(), timeout.toNanos() - waitedNanos);
        timer.start(periodEndNanos - reactor.nowNanos());
    }

    private void onPeriodEnd() {
        long nowNanos = reactor.clock().nanoTime();
        boolean late = nowNanos - periodEndNanos > Math.max(periodNanos(), USUAL_DELAY_NANOS);
        String work = late ? "waiting for its own thread to run" : ownWork.get();
        if (work == null) {
            waitedNanos += nowNanos - periodStartNanos;
        } else {
            ownNanos += nowNanos - periodStartNanos;
        }
        if (waitedNanos >= timeout.toNanos()) {
            onSilence.run();
        } else if (ownNanos >= ownLimit(timeout).toNanos()) {
            onStuck.accept(FailureCause.HOST_STALLED.failure(
                    "this host, not the target, is stuck: after " + Text.duration(ownLimit(timeout)) + " it is still "
                            + work,
                    "Check this machine's load, memory and kernel log. If it is only slow, raise " + option));
        } else {
            startPeriod(nowNanos);
        }
    }
}
