package io.nvmf4j.core.reactor;

/**
 * Decides how long a thread that has run out of work keeps looking before it sleeps. Sleeping and waking cost some tens
 * of microseconds, so it spins for a while. Most of that while it offers its core between looks, since on a small
 * machine the peer, or the kernel behind a software RDMA device, needs that core to produce the next request. One
 * thread owns it.
 */
public final class Spinner {
    private static final long BUSY_NANOS = 5_000;
    private static final long SPIN_NANOS = 200_000;

    private boolean idle;
    private long idleSinceNanos;

    public void onWork() {
        idle = false;
    }

    /** Pauses briefly and returns true, or returns false once it is time to sleep. */
    public boolean spin(long nowNanos) {
        if (!idle) {
            idle = true;
            idleSinceNanos = nowNanos;
        }
        long idleNanos = nowNanos - idleSinceNanos;
        if (idleNanos < BUSY_NANOS) {
            Thread.onSpinWait();
        } else if (idleNanos < SPIN_NANOS) {
            Thread.yield();
        }
        return idleNanos < SPIN_NANOS;
    }
}
