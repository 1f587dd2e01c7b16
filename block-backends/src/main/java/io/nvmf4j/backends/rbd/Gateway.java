package io.nvmf4j.backends.rbd;

import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * One of the targets that share images: its timeouts, and how many images it owns. Thread-safe.
 *
 * <p>Each target's lease must be shorter than every other target's peer timeout, or two could serve at once. So only
 * tests change the heartbeat period.
 */
public final class Gateway {
    public static final Gateway PROCESS = new Gateway(Duration.ofSeconds(1));

    /** The time between two heartbeats. */
    final long heartbeatNanos;

    /** How long the image may be used, counted from the start of the last successful heartbeat. */
    final long leaseNanos;

    /** How long an owner must have sent no heartbeat before another target takes its image. */
    final long peerTimeoutNanos;

    /** Long enough for every target to have seen a change and reacted to it. */
    final long settleNanos;

    final AtomicInteger owned = new AtomicInteger();

    private long nextMoveNanos = System.nanoTime();

    Gateway(Duration heartbeat) {
        heartbeatNanos = heartbeat.toNanos();
        leaseNanos = 8 * heartbeatNanos;
        peerTimeoutNanos = 10 * heartbeatNanos;
        settleNanos = 4 * heartbeatNanos;
    }

    /** Whether to hand an image to a target that owns this many. One moves at a time, since the counts lag behind. */
    synchronized boolean shouldMoveOne(int ownedByOther) {
        long nowNanos = System.nanoTime();
        if (owned.get() - ownedByOther < 2 || nowNanos - nextMoveNanos < 0) {
            return false;
        }
        nextMoveNanos = nowNanos + settleNanos;
        return true;
    }
}
