package io.nvmf4j.initiator.internal;

import io.nvmf4j.core.os.Libc;
import java.lang.foreign.FunctionDescriptor;
import java.lang.invoke.MethodHandle;

/** How a user's thread spins for an answer that should come within microseconds. */
final class Pause {
    /** Past this, sleeping costs little next to the wait. */
    static final long SPIN_NANOS = 200_000;

    private static final long BUSY_NANOS = 5_000;

    /** On a virtual thread, {@link Thread#yield} keeps the core, which a peer on the same machine may need. */
    private static final MethodHandle SCHED_YIELD = Libc.link("sched_yield", FunctionDescriptor.ofVoid());

    private Pause() {}

    static void briefly(long idleNanos) {
        if (idleNanos < BUSY_NANOS) {
            Thread.onSpinWait();
            return;
        }
        try {
            SCHED_YIELD.invokeExact();
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }
}
