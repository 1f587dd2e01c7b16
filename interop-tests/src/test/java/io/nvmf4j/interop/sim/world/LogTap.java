package io.nvmf4j.interop.sim.world;

import io.nvmf4j.cli.io.StderrLog;
import java.lang.System.Logger;
import java.util.ResourceBundle;

/** Hands the process's log to the simulator while one is open, and to the command's own log otherwise. Thread-safe. */
public final class LogTap extends System.LoggerFinder {
    public interface Listener {
        boolean wants(String loggerName, Logger.Level level);

        void onLog(Logger.Level level, String message, Throwable thrown);
    }

    /** For each thread, so that what other tests left running does not reach the simulator. */
    public static final ThreadLocal<Listener> LISTENER = new ThreadLocal<>();

    @Override
    public Logger getLogger(String name, Module module) {
        return new Tapped(new StderrLog().getLogger(name, module));
    }

    private record Tapped(Logger real) implements Logger {
        @Override
        public String getName() {
            return real.getName();
        }

        @Override
        public boolean isLoggable(Level level) {
            Listener listener = LISTENER.get();
            return listener == null ? real.isLoggable(level) : listener.wants(getName(), level);
        }

        @Override
        public void log(Level level, ResourceBundle bundle, String text, Throwable thrown) {
            if (LISTENER.get() == null) {
                real.log(level, bundle, text, thrown);
            } else if (isLoggable(level)) {
                LISTENER.get().onLog(level, text, thrown);
            }
        }

        @Override
        public void log(Level level, ResourceBundle bundle, String format, Object... parameters) {
            if (LISTENER.get() == null) {
                real.log(level, bundle, format, parameters);
            } else if (isLoggable(level)) {
                LISTENER.get().onLog(level, format, null);
            }
        }
    }
}
