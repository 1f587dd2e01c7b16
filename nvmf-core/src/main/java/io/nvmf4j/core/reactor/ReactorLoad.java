package io.nvmf4j.core.reactor;

import io.nvmf4j.core.os.Clock;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicLongArray;

/**
 * How long a reactor has worked, spun and slept. The reactor writes only when its activity changes, with times that it
 * has read anyway. Any thread may read, and the reactor need not be awake for that.
 */
public final class ReactorLoad {
    public enum Activity {
        /** Turns that did something, and the handlers that ran on waking. */
        WORKING,
        /** Turns that found nothing to do, and the pauses after them. */
        SPINNING,
        SLEEPING
    }

    private static final long CURRENT = 1;

    private final Clock clock;
    private final long originNanos;

    /**
     * One word for each activity, so that a reader never combines an old value with a new one. The low bit is {@link
     * #CURRENT}. The rest is the total in nanoseconds, from which the current activity has subtracted its start.
     */
    private final AtomicLongArray words = new AtomicLongArray(Activity.values().length);

    /** The most that readers have been told. */
    private final AtomicLongArray reportedNanos = new AtomicLongArray(Activity.values().length);

    private Activity current = Activity.WORKING;

    ReactorLoad(Clock clock, long nowNanos) {
        this.clock = clock;
        this.originNanos = nowNanos;
        words.set(current.ordinal(), CURRENT);
    }

    void enter(Activity activity, long sinceNanos) {
        if (activity != current) {
            long change = ((sinceNanos - originNanos) << 1) - CURRENT;
            words.setOpaque(current.ordinal(), words.getPlain(current.ordinal()) + change);
            words.setOpaque(activity.ordinal(), words.getPlain(activity.ordinal()) - change);
            current = activity;
        }
    }

    /**
     * The total up to now, which never falls. A turn's activity is known only at its end, so a total may be wrong by the
     * length of one turn.
     */
    public Duration spent(Activity activity) {
        long elapsedNanos = clock.nanoTime() - originNanos;
        long word = words.get(activity.ordinal());
        long nanos = (word >> 1) + ((word & CURRENT) == 0 ? 0 : elapsedNanos);
        return Duration.ofNanos(reportedNanos.accumulateAndGet(activity.ordinal(), nanos, Math::max));
    }
}
