package io.nvmf4j.cli.perf;

/** Runs tasks through one of the initiator's APIs. */
interface TaskRunner {
    /**
     * Runs until the time is up, the tasks are done or one fails, and then waits for the I/O in flight. The result
     * includes every I/O that completed after the warm-up, so a stall that outlasts the run still shows.
     */
    PerfStats run(long warmupNanos, long timeNanos) throws InterruptedException;
}
