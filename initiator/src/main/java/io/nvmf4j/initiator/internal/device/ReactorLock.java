package io.nvmf4j.initiator.internal.device;

import io.nvmf4j.core.reactor.Reactor;
import java.lang.invoke.ConstantBootstraps;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.function.LongUnaryOperator;

/**
 * Lets several threads take turns to run one reactor. A thread holds the lock for one turn or one sleep at a time, and
 * nobody blocks on it. This is how a reactor is lent: an {@link IoReactor}'s to a blocking caller, and a polled queue's
 * to the control reactor. Thread-safe.
 */
final class ReactorLock {
    private static final VarHandle LOCKED = ConstantBootstraps.fieldVarHandle(
            MethodHandles.lookup(), "locked", VarHandle.class, ReactorLock.class, boolean.class);

    private volatile boolean locked;

    /** Success is also a full memory fence. */
    boolean tryLock() {
        return !locked && LOCKED.compareAndSet(this, false, true);
    }

    void unlock() {
        LOCKED.setRelease(this, false);
    }

    /**
     * Sleeps in the reactor until it has work, or returns false at once if another thread holds the lock.
     *
     * @param lastCheck runs once the reactor can be woken, so that no wake-up is missed. It gets the time that the
     *     thread may sleep, and returns the time that it should: 0 to stay awake.
     */
    boolean trySleep(Reactor reactor, long maxNanos, LongUnaryOperator lastCheck) {
        if (!tryLock()) {
            return false;
        }
        try {
            long nanos = reactor.prepareSleep(maxNanos);
            if (nanos > 0) {
                reactor.finishSleep(lastCheck.applyAsLong(nanos));
            }
            return true;
        } finally {
            unlock();
        }
    }
}
