package io.nvmf4j.initiator.internal;

import io.nvmf4j.core.os.Libc;
import java.lang.foreign.FunctionDescriptor;
import java.lang.invoke.MethodHandle;

/** The kernel's scheduler, for a user's thread that spins and may be a virtual one. */
final class Scheduler {
    private static final MethodHandle SCHED_YIELD = Libc.link("sched_yield", FunctionDescriptor.ofVoid());

    private Scheduler() {}

    /** Lets another thread of the machine run, such as a target's on the same core. */
    static void offerCore() {
        try {
            SCHED_YIELD.invokeExact();
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }
}
