package io.nvmf4j.cli.perf;

import io.nvmf4j.daemon.text.Failures;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** The errors of a run. The first one ends the run. Thread-safe. */
public final class PerfErrors {
    private volatile @Nullable Throwable first;
    private long count;
    private long mismatches;

    synchronized void add(Throwable failure) {
        if (count++ == 0) {
            first = failure;
        }
    }

    synchronized void mismatch(String message) {
        mismatches++;
        add(new IOException(message));
    }

    boolean any() {
        return first != null;
    }

    /** Counts data mismatches too. */
    synchronized long count() {
        return count;
    }

    synchronized long mismatches() {
        return mismatches;
    }

    public void throwFirst() throws IOException {
        Throwable failure = first;
        if (failure != null) {
            throw new IOException(Failures.describe(failure), failure);
        }
    }
}
