package io.nvmf4j.target.internal.nvm;

import io.nvmf4j.target.internal.spec.NamespacePolicy;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * One namespace's rate limits, which all poll groups share. Thread-safe and lock-free. Each limit is a virtual
 * schedule: a command reserves the next free interval, as long as its cost takes at that rate, and may start when that
 * interval begins.
 */
final class RateLimit {
    /** Unused time this recent can still be reserved, which allows a short burst and makes up for late timers. */
    private static final long CREDIT_NANOS = 100_000_000;

    private record Schedule(long perSecond, AtomicLong freeFromNanos) {
        /** Returns how long to wait, which is not positive if the command may start now. */
        long reserve(long nowNanos, long amount) {
            if (perSecond == 0 || amount == 0) {
                return 0;
            }
            long costNanos = Math.ceilDiv(amount * 1_000_000_000, perSecond);
            while (true) {
                long seen = freeFromNanos.get();
                long waitNanos = Math.max(seen - nowNanos, -CREDIT_NANOS);
                if (freeFromNanos.compareAndSet(seen, nowNanos + waitNanos + costNanos)) {
                    return waitNanos;
                }
            }
        }
    }

    private final Schedule commands;
    private final Schedule bytes;

    private RateLimit(NamespacePolicy policy, long nowNanos) {
        this.commands = new Schedule(policy.maxIops(), new AtomicLong(nowNanos));
        this.bytes = new Schedule(policy.maxBytesPerSecond(), new AtomicLong(nowNanos));
    }

    /** Null if the policy sets no limit. */
    static @Nullable RateLimit of(NamespacePolicy policy, long nowNanos) {
        return policy.maxIops() == 0 && policy.maxBytesPerSecond() == 0 ? null : new RateLimit(policy, nowNanos);
    }

    /** Returns how long to wait, which is not positive if the work may start now. */
    long reserve(long nowNanos, int commandCount, long byteCount) {
        return Math.max(commands.reserve(nowNanos, commandCount), bytes.reserve(nowNanos, byteCount));
    }
}
