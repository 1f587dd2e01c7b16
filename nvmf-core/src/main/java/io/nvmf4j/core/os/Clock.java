package io.nvmf4j.core.os;

/** Monotonic time. Core code is handed a clock, so that a test can own it. */
@FunctionalInterface
public interface Clock {
    Clock SYSTEM = System::nanoTime;

    long nanoTime();
}
