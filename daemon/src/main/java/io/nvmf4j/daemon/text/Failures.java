package io.nvmf4j.daemon.text;

import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.io.UncheckedIOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.NoSuchFileException;

/** Describes exceptions to the user. */
public final class Failures {
    private Failures() {}

    public static String describe(Throwable failure) {
        String message = failure.getMessage();
        if (message == null) {
            return failure.toString();
        }
        return switch (failure) {
            case NoSuchFileException e when e.getReason() == null -> message + ": no such file or directory";
            case AccessDeniedException e when e.getReason() == null -> message + ": permission denied";
            case UncheckedIOException e when e.getCause() != null -> describe(e.getCause());
            case OutOfMemoryError _ ->
                "out of memory (" + message + "): ask for less, or set NVMF4J_JAVA_OPTS=-XmxSIZE";
            case IOException _, IllegalArgumentException _, UnsupportedOperationException _ -> message;
            default -> failure + " (--verbose shows where)";
        };
    }

    /** Escapes and indents every line, so that a peer's text in a message cannot pass for a log line. */
    public static void printTrace(Throwable failure, PrintStream to) {
        StringWriter trace = new StringWriter();
        failure.printStackTrace(new PrintWriter(trace));
        trace.toString().lines().forEach(line -> to.println("  " + Text.printable(line.replace("\t", "  "))));
    }
}
