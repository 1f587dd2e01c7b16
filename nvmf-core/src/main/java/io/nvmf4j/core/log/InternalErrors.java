package io.nvmf4j.core.log;

import io.nvmf4j.core.os.Clock;
import java.lang.System.Logger.Level;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** Logs bugs in nvmf4j. A bug can recur endlessly, so repeats are only counted. Thread-safe. */
public final class InternalErrors {
    private final String where;
    private final QuietLog log;
    private @Nullable Throwable current;

    /** {@code where} follows the words "internal error", as in "on the control path". */
    public InternalErrors(System.Logger logger, String where, Clock clock) {
        this.where = where;
        this.log = new QuietLog((level, line) -> logger.log(level, line, level == Level.DEBUG ? null : current), clock);
    }

    /** It survives a full heap, because its caller still has work to finish. */
    public synchronized void report(Throwable cause) {
        current = cause;
        try {
            log.problem(
                    Level.ERROR,
                    "internal error " + where + " (" + cause.getClass().getName() + placeOf(cause)
                            + "); please report it",
                    "");
        } catch (RuntimeException | VirtualMachineError | LinkageError _) {
            // Logging failed too, so the error cannot be reported.
        } finally {
            current = null;
        }
    }

    public synchronized void settle() {
        log.settle();
    }

    /** Where the bug is. JDK frames are skipped, because many different bugs throw from the same line of the JDK. */
    private static String placeOf(Throwable cause) {
        return Arrays.stream(cause.getStackTrace())
                .filter(frame -> !"java.base".equals(frame.getModuleName()))
                .findFirst()
                .map(frame -> " at " + frame.getFileName() + ":" + frame.getLineNumber())
                .orElse("");
    }
}
