package io.nvmf4j.tcp;

import java.util.concurrent.atomic.AtomicBoolean;

/**
 * Lets the control reactor take a host's memory away from a queue whose owner may be anywhere, as RDMA does by revoking
 * a key. Each side writes its own flag and then reads the other's, so one of them always notices. The owner never waits,
 * and is inside only for a copy, a digest or a non-blocking system call.
 */
final class BufferAccessGuard {
    private final AtomicBoolean inside = new AtomicBoolean();
    private volatile boolean shut;

    boolean enter() {
        inside.set(true);
        if (shut) {
            leave();
            return false;
        }
        return true;
    }

    void leave() {
        inside.setRelease(false);
    }

    void shut() {
        shut = true;
    }

    /** Once this is true after {@link #shut}, the memory is never touched again. */
    boolean isVacant() {
        return !inside.get();
    }
}
