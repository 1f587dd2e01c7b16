package io.nvmf4j.cli.perf;

/** Runs jobs through one of the initiator's APIs. One thread calls it. */
interface Driver {
    /**
     * Runs until the time is up, the jobs have no more to do or there is a fault, then waits for what is in flight. The
     * tally has every operation that ended after the warm-up, so one that stalls past the end is not hidden.
     */
    Tally run(long warmupNanos, long timeNanos) throws InterruptedException;
}
