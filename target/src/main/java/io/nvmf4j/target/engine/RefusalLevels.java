package io.nvmf4j.target.engine;

import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.HashSet;
import java.util.Set;

/**
 * Decides which of one listener's refusals are warnings. Hosts that retry meet the same ones again and again, and anyone
 * who can connect can make up new ones. The control reactor owns it.
 */
final class RefusalLevels {
    static final int WARNINGS_PER_MINUTE = 20;

    private static final long MINUTE_NANOS = Duration.ofMinutes(1).toNanos();

    private final Set<String> warned = new HashSet<>();
    private long minuteStartNanos;
    private String last = "";

    Level of(String message, long nowNanos) {
        if (warned.isEmpty() || nowNanos - minuteStartNanos >= MINUTE_NANOS) {
            warned.clear();
            minuteStartNanos = nowNanos;
        }
        if (message.equals(last) || warned.size() == WARNINGS_PER_MINUTE || !warned.add(message)) {
            return Level.DEBUG;
        }
        last = message;
        return Level.WARNING;
    }
}
