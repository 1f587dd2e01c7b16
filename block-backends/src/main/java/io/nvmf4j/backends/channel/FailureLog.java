package io.nvmf4j.backends.channel;

import io.nvmf4j.proto.Text;
import java.lang.System.Logger.Level;
import java.util.HashMap;
import java.util.Map;

/**
 * Logs each kind of failure of one backend once, and after that only its count, at each power of ten. Kinds must come
 * from a small set, so they hold no offset or message. Thread-safe.
 */
public final class FailureLog {
    private static final System.Logger LOG = System.getLogger(FailureLog.class.getName());

    private final String subject;
    private final Map<String, Long> counts = new HashMap<>();

    public FailureLog(String subject) {
        this.subject = subject;
    }

    /** Returns whether it is the first of its kind. */
    public boolean record(String kind, String detail) {
        long count;
        synchronized (counts) {
            count = counts.merge(kind, 1L, Long::sum);
        }
        if (count == 1) {
            LOG.log(Level.WARNING, Text.printable(subject + ": " + kind + ": " + detail));
        } else if (isPowerOfTen(count)) {
            LOG.log(Level.WARNING, Text.printable(subject + ": " + kind + ", " + count + " times so far"));
        }
        return count == 1;
    }

    public void record(String attempt, Throwable cause) {
        StackTraceElement[] trace = cause.getStackTrace();
        String detail = cause.getMessage() + (trace.length == 0 ? "" : ", at " + trace[0]);
        if (record(attempt + " failed with " + cause.getClass().getName(), detail)) {
            LOG.log(Level.DEBUG, "the failure's stack trace", cause);
        }
    }

    private static boolean isPowerOfTen(long count) {
        long rest = count;
        while (rest % 10 == 0) {
            rest /= 10;
        }
        return rest == 1;
    }
}
