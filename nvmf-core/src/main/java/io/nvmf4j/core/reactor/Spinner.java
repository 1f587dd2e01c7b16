package io.nvmf4j.core.reactor;

/**
 * Decides how long a thread that has run out of work keeps looking before it sleeps. One thread owns it.
 *
 * <p>Sleeping and waking cost some tens of microseconds, so it spins for a while. Most of that while it offers its core
 * between looks, since on a small machine the peer, or the kernel behind a software RDMA device, needs that core to produce
 * the next request. If someone takes the offer and keeps the core, spinning is a loss: a thread that yields waits out the
 * other's whole time slice, where one that sleeps is woken ahead of it. So it then sleeps at once for a while.
 */
public final class Spinner {
    private static final long BUSY_NANOS = 5_000;
    private static final long SPIN_NANOS = 200_000;

    /** It stays off the core for this many times what the last offer cost, which bounds the share that offers can waste. */
    private static final int BACK_OFF_FACTOR = 32;

    private static final long MAX_BACK_OFF_NANOS = 250_000_000;

    private final Runnable offerCore;
    private boolean idle;
    private long idleSinceNanos;
    private long contendedAtNanos;
    private long backOffNanos;

    public Spinner() {
        this(Thread::yield);
    }

    /** For an owner that may be a virtual thread, whose {@link Thread#yield} keeps the core. */
    public Spinner(Runnable offerCore) {
        this.offerCore = offerCore;
    }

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
            return true;
        }
        if (idleNanos >= SPIN_NANOS || backOffNanos != 0 && nowNanos - contendedAtNanos < backOffNanos) {
            return false;
        }
        long beforeNanos = System.nanoTime();
        offerCore.run();
        long lostNanos = System.nanoTime() - beforeNanos;
        if (lostNanos > SPIN_NANOS) {
            contendedAtNanos = nowNanos;
            backOffNanos = Math.min(lostNanos * BACK_OFF_FACTOR, MAX_BACK_OFF_NANOS);
        }
        return true;
    }
}
