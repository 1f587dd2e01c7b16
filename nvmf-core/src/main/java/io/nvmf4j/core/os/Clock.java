package io.nvmf4j.core.os;

/** Monotonic time. Code is given its clock, so that a test can control time. */
@FunctionalInterface
public interface Clock {
    Clock SYSTEM = System::nanoTime;

    long nanoTime();
}
