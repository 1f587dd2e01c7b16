package io.nvmf4j.initiator;

/** How commands are spread over paths. Non-optimized paths are used only while no optimized one is up. */
public enum PathPolicy {
    /** The first path that is up, in the order given. I/O returns to an earlier path when that comes back. */
    FAILOVER,

    /** Each path in turn. */
    ROUND_ROBIN,

    /** The path on which the queue has the fewest commands outstanding. */
    LEAST_QUEUE_DEPTH
}
