package io.nvmf4j.cli.io;

import io.nvmf4j.daemon.text.Failures;
import io.nvmf4j.proto.Text;
import java.io.PrintStream;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.text.MessageFormat;
import java.util.ResourceBundle;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/** Sends every {@link System.Logger} message to standard error, as one plain line. Thread-safe. */
public final class StderrLog extends System.LoggerFinder {
    private static volatile PrintStream stream = System.err;
    private static volatile boolean verbose;
    private static volatile Level threshold = Level.INFO;
    private static volatile @Nullable BiConsumer<String, @Nullable Throwable> collector;

    /** For the service loader. */
    public StderrLog() {}

    public static void configure(PrintStream to, boolean withDebug) {
        stream = to;
        verbose = withDebug;
        threshold = withDebug ? Level.DEBUG : Level.INFO;
    }

    /** Hides our messages below this level, unless {@code --verbose} was given. */
    public static void showFrom(Level lowest) {
        threshold = verbose ? Level.DEBUG : lowest;
    }

    /**
     * Hands each line but the debug ones, with its exception, to a thread-safe collector. They then reach standard error
     * only with {@code --verbose}. Null ends this.
     */
    public static void collect(@Nullable BiConsumer<String, @Nullable Throwable> with) {
        collector = with;
    }

    @Override
    public Logger getLogger(String name, Module module) {
        return new LineLogger(name, name.startsWith("io.nvmf4j"));
    }

    private record LineLogger(String name, boolean ours) implements Logger {
        @Override
        public String getName() {
            return name;
        }

        /** The JDK's own debug messages stay hidden. They include a stack trace for every exit, which would mislead. */
        @Override
        public boolean isLoggable(Level level) {
            return level != Level.OFF && level.getSeverity() >= (ours ? threshold : Level.INFO).getSeverity();
        }

        @Override
        public void log(
                Level level, @Nullable ResourceBundle bundle, @Nullable String text, @Nullable Throwable thrown) {
            if (!isLoggable(level)) {
                return;
            }
            String prefix = switch (level) {
                case ERROR -> "error: ";
                case WARNING -> "warning: ";
                case INFO -> "";
                default -> "debug: ";
            };
            String line = String.valueOf(text);
            if (thrown != null && (thrown.getMessage() == null || !line.contains(thrown.getMessage()))) {
                line += ": " + Failures.describe(thrown);
            }
            line = prefix + Text.printable(line);
            BiConsumer<String, @Nullable Throwable> collecting = collector;
            if (collecting != null && level.getSeverity() >= Level.INFO.getSeverity()) {
                collecting.accept(line, thrown);
            }
            if (collecting == null || verbose) {
                stream.println(line);
            }
            if (thrown != null && verbose) {
                Failures.printTrace(thrown, stream);
            }
        }

        @Override
        public void log(Level level, @Nullable ResourceBundle bundle, @Nullable String format, Object... values) {
            if (isLoggable(level)) {
                boolean plain = format == null || values == null || values.length == 0;
                log(level, bundle, plain ? format : MessageFormat.format(format, values), (Throwable) null);
            }
        }
    }
}
