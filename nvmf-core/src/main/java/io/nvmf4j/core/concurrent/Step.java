package io.nvmf4j.core.concurrent;

import java.io.IOException;

/** A step of the control path that may block and fail. */
@FunctionalInterface
public interface Step {
    void run() throws IOException;
}
