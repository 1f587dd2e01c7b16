package io.nvmf4j.core.reactor;

/**
 * Decides how long an idle thread keeps polling before it sleeps. One thread owns it.
 *
 * <p>Sleeping and waking cost tens of microseconds, so the thread spins first. For most of the spin it yields between
 * polls. On a small machine the peer, or the kernel's software RDMA device, needs this core to produce the next
 * request. But yielding to a busy process is slow: the thread waits for that process's whole time slice, whereas a
 * sleeping thread would be woken ahead of it. So each slow yield adds to a penalty, which shrinks as time passes. While
 * the penalty is above a limit, the thread sleeps instead of yielding.
 */
public final class Spinner {
    private static final long BUSY_NANOS = 5_000;
    private static final long SPIN_NANOS = 200_000;

    /** A slow yield adds this many times its length to the penalty. That bounds the share of time lost to yields. */
    private static final int PENALTY_FACTOR = 32;

    /** This much is tolerated, so that a kernel thread which takes the core now and then changes nothing. */
    private static final long MAX_PENALTY_NANOS = 10_000_000L * PENALTY_FACTOR;

    /** The most that one slow yield adds, because it may have been a pause of the whole process. */
    private static final long MAX_PENALTY_STEP_NANOS = 250_000_000;

    private final Runnable yieldCore;
    private boolean idle;
    private long idleSinceNanos;
    private long lastSlowYieldNanos;

    /** The penalty at the time of the last slow yield. */
    private long penaltyNanos;

    public Spinner() {
        this(Thread::yield);
    }

    /** For an owner that may be a virtual thread, on which {@link Thread#yield} does not give up the core. */
    public Spinner(Runnable yieldCore) {
        this.yieldCore = yieldCore;
    }

    public void onWork() {
        idle = false;
    }

    /** Use this instead of {@link #onWork} after passing work to another thread, which may need this core. */
    public void onHandOver(long nowNanos) {
        idle = true;
        idleSinceNanos = nowNanos - BUSY_NANOS;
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
            return true;
        }
        long remainingNanos = penaltyNanos == 0 ? 0 : Math.max(penaltyNanos - (nowNanos - lastSlowYieldNanos), 0);
        if (idleNanos >= SPIN_NANOS || remainingNanos > MAX_PENALTY_NANOS) {
            return false;
        }
        long beforeNanos = System.nanoTime();
        yieldCore.run();
        long yieldNanos = System.nanoTime() - beforeNanos;
        if (yieldNanos > SPIN_NANOS) {
            lastSlowYieldNanos = nowNanos;
            penaltyNanos = remainingNanos + Math.min(yieldNanos * PENALTY_FACTOR, MAX_PENALTY_STEP_NANOS);
        }
        return true;
    }
}
