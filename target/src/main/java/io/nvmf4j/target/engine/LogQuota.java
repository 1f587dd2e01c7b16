package io.nvmf4j.target.engine;

import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.EnumMap;
import java.util.Map;
import java.util.function.BiConsumer;

/**
 * Bounds the lines about hosts that come and go on one listener, so that a host that reconnects in a loop cannot fill the
 * log. Each level has its own quota, so arrivals hide no failure. The control reactor owns it.
 */
final class LogQuota {
    static final int LINES_PER_MINUTE = 200;

    private static final long MINUTE_NANOS = Duration.ofMinutes(1).toNanos();

    private final BiConsumer<Level, String> log;
    private final Map<Level, Integer> counts = new EnumMap<>(Level.class);
    private long minuteStartNanos;

    LogQuota(BiConsumer<Level, String> log) {
        this.log = log;
    }

    void log(Level level, String message, long nowNanos) {
        if (counts.isEmpty() || nowNanos - minuteStartNanos >= MINUTE_NANOS) {
            counts.clear();
            minuteStartNanos = nowNanos;
        }
        int count = level == Level.DEBUG ? 0 : counts.merge(level, 1, Integer::sum);
        log.accept(
                count > LINES_PER_MINUTE ? Level.DEBUG : level,
                count == LINES_PER_MINUTE
                        ? message + " (for up to a minute, more such lines are logged at debug level)"
                        : message);
    }
}
