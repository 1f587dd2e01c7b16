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
 * A log for lines that a peer or a failing disk can cause without end. A problem that repeats is logged once and then only
 * with its count, and each level has a quota for a minute, so that arrivals hide no failure. What is held back goes out at
 * debug level. Thread-safe.
 */
public final class QuietLog {
    /** Where lines go. It is called under this log's lock. */
    public interface Sink {
        void log(Level level, String line);
    }

    private static final int DEFAULT_LINES_PER_MINUTE = 20;
    private static final int MAX_KINDS = 256;
    private static final long MINUTE_NANOS = Duration.ofMinutes(1).toNanos();

    /** After this a problem is news again, whatever its count. */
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

    /** By kind, the one that was seen longest ago first. */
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

    /** One whose lines all begin with what they are about. */
    public static QuietLog about(String subject, System.Logger log) {
        return new QuietLog((level, line) -> log.log(level, Text.printable(subject) + ": " + line), Clock.SYSTEM);
    }

    /** Logs something that is news each time, such as a change of state. False if the quota held it back. */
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

    /** A warning whose words are the same each time. */
    public void problem(String line) {
        problem(Level.WARNING, line, "");
    }

    /**
     * Logs the first problem of a kind, and later its count: at each power of ten, and when it was not logged for ten minutes.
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

    /** A warning whose kind is the attempt and the exception's class. */
    public void problem(String attempt, Throwable cause) {
        StackTraceElement[] trace = cause.getStackTrace();
        String detail = cause.getMessage() + (trace.length == 0 ? "" : ", at " + trace[0]);
        if (problem(Level.WARNING, attempt + " failed with " + cause.getClass().getName(), detail)) {
            System.getLogger(QuietLog.class.getName()).log(Level.DEBUG, "the failure's stack trace", cause);
        }
    }

    /** The problems are over: logs the totals that are not yet in the log, and forgets them. */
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
