package io.nvmf4j.cli.selftest;

import io.nvmf4j.cli.selftest.SelftestReport.Speed;
import java.io.IOException;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/**
 * One line of a selftest.
 *
 * @param group steps that are so alike that, after a few failures, the rest would show nothing new
 * @param weight its share of the test's time, relative to the other steps'
 */
record SelftestStep(String group, String name, int weight, Action action) {
    @FunctionalInterface
    interface Action {
        /** Throws if the step fails. Once {@code stop} completes, it ends soon with an InterruptedIOException. */
        Done run(Duration time, CompletableFuture<?> stop) throws IOException, InterruptedException;
    }

    /** The end of a step that did not fail. */
    record Done(boolean skipped, String detail, Optional<Speed> measurement) {
        static Done passed(String detail) {
            return new Done(false, detail, Optional.empty());
        }
    }

    static SelftestStep skipped(String name, String why) {
        return new SelftestStep(name, name, 0, (_, _) -> new Done(true, why, Optional.empty()));
    }
}
