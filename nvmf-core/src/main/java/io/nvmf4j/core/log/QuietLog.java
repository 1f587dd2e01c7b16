package io.nvmf4j.core.log;

import io.nvmf4j.core.os.Clock;
import io.nvmf4j.proto.Text;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.SequencedMap;

/**
 * A rate-limited log, for lines that a peer or a failing disk can cause endlessly. A problem that repeats is logged
 * once, and later only with its count. Each level has its own quota of lines a minute, so a flood of information cannot
 * hide a warning. Suppressed lines are logged at debug level. Thread-safe.
 */
public final class QuietLog {
    /** Where lines go. It is called under this log's lock. */
    public interface Sink {
        void log(Level level, String line);
    }

    private static final int DEFAULT_LINES_PER_MINUTE = 20;
    private static final int MAX_KINDS = 256;
    private static final long MINUTE_NANOS = Duration.ofMinutes(1).toNanos();

    /** A problem that was last logged this long ago is logged again, whatever its count. */
    private static final long REMINDER_NANOS = Duration.ofMinutes(10).toNanos();

    private static final class Problem {
        Level level = Level.WARNING;
        long count;
        long loggedCount;
        long loggedNanos;
    }

    private final Sink sink;
    private final Clock clock;
    private final int linesPerMinute;
    private final Map<Level, Integer> linesThisMinute = new EnumMap<>(Level.class);

    /** By kind, least recently seen first. */
    private final SequencedMap<String, Problem> problems = new LinkedHashMap<>(16, 0.75f, true);

    private long minuteStartNanos;

    public QuietLog(Sink sink, Clock clock, int linesPerMinute) {
        this.sink = sink;
        this.clock = clock;
        this.linesPerMinute = linesPerMinute;
    }

    public QuietLog(Sink sink, Clock clock) {
        this(sink, clock, DEFAULT_LINES_PER_MINUTE);
    }

    /** A log that starts each line with the subject. */
    public static QuietLog about(String subject, System.Logger log) {
        return new QuietLog((level, line) -> log.log(level, Text.printable(subject) + ": " + line), Clock.SYSTEM);
    }

    /** Logs an event that matters each time, such as a change of state. Returns false if it exceeded the quota. */
    public synchronized boolean event(Level level, String line) {
        long nowNanos = clock.nanoTime();
        if (linesThisMinute.isEmpty() || nowNanos - minuteStartNanos >= MINUTE_NANOS) {
            linesThisMinute.clear();
            minuteStartNanos = nowNanos;
        }
        int count = level == Level.DEBUG ? 0 : linesThisMinute.merge(level, 1, Integer::sum);
        String notice =
                count == linesPerMinute ? " (for up to a minute, more such lines are logged at debug level)" : "";
        sink.log(count > linesPerMinute ? Level.DEBUG : level, Text.printable(line) + notice);
        return count <= linesPerMinute;
    }

    /** Logs a warning whose text is the same each time. */
    public void problem(String line) {
        problem(Level.WARNING, line, "");
    }

    /**
     * Logs the first problem of a kind. Repeats are logged with their count: at each power of ten, and when the kind
     * has not been logged for ten minutes.
     *
     * @param detail what differs from one time to the next, such as an offset; it may be empty
     * @return whether it is the first of its kind
     */
    public synchronized boolean problem(Level level, String kind, String detail) {
        Problem problem = problems.computeIfAbsent(kind, _ -> new Problem());
        if (problems.size() > MAX_KINDS) {
            problems.pollFirstEntry();
        }
        problem.level = level;
        long count = ++problem.count;
        long nowNanos = clock.nanoTime();
        String line =
                kind + (detail.isEmpty() ? "" : ": " + detail) + (count == 1 ? "" : " (" + count + " times so far)");
        if (problem.loggedCount != 0 && !isPowerOfTen(count) && nowNanos - problem.loggedNanos < REMINDER_NANOS) {
            sink.log(Level.DEBUG, Text.printable(line));
        } else if (event(level, line)) {
            problem.loggedCount = count;
            problem.loggedNanos = nowNanos;
        }
        return count == 1;
    }

    /** Logs a warning. Failures of the same attempt with the same class of exception count as repeats. */
    public void problem(String attempt, Throwable cause) {
        StackTraceElement[] trace = cause.getStackTrace();
        String detail = cause.getMessage() + (trace.length == 0 ? "" : ", at " + trace[0]);
        if (problem(Level.WARNING, attempt + " failed with " + cause.getClass().getName(), detail)) {
            System.getLogger(QuietLog.class.getName()).log(Level.DEBUG, "the failure's stack trace", cause);
        }
    }

    /** Call this when the problems are over. It logs the totals that are not yet logged, and resets the counts. */
    public synchronized void settle() {
        problems.forEach((kind, problem) -> {
            if (problem.count > Math.max(problem.loggedCount, 1)) {
                event(problem.level, kind + " (" + problem.count + " times in all)");
            }
        });
        problems.clear();
    }

    private static boolean isPowerOfTen(long count) {
        long rest = count;
        while (rest % 10 == 0) {
            rest /= 10;
        }
        return rest == 1;
    }
}
