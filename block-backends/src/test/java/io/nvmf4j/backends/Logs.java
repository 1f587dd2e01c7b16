package io.nvmf4j.backends;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.logging.Handler;
import java.util.logging.LogRecord;
import java.util.logging.Logger;

/** Collects what this module logs, in place of printing it, until it is closed. */
public final class Logs extends Handler implements AutoCloseable {
    private final Logger logger = Logger.getLogger("io.nvmf4j.backends");
    public final List<String> lines = new CopyOnWriteArrayList<>();

    public Logs() {
        logger.addHandler(this);
        logger.setUseParentHandlers(false);
    }

    @Override
    public void publish(LogRecord entry) {
        lines.add(entry.getMessage());
    }

    @Override
    public void flush() {}

    @Override
    public void close() {
        logger.removeHandler(this);
        logger.setUseParentHandlers(true);
    }
}
