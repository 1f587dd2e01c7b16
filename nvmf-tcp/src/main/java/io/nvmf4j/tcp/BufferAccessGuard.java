package io.nvmf4j.tcp;

import java.util.concurrent.atomic.AtomicBoolean;

/**
 * Lets the control reactor revoke a queue's access to the host's buffers without waiting for the queue's owner, as
 * deregistering a region does in RDMA. Each side writes its own flag and then reads the other's, so at least one sees
 * the other. The owner never waits. It holds access only for a copy, a digest or a non-blocking system call.
 */
final class BufferAccessGuard {
    private final AtomicBoolean accessing = new AtomicBoolean();
    private volatile boolean revoked;

    boolean enter() {
        accessing.set(true);
        if (revoked) {
            leave();
            return false;
        }
        return true;
    }

    void leave() {
        accessing.setRelease(false);
    }

    void revoke() {
        revoked = true;
    }

    /** If this is true after {@link #revoke}, the queue will never access the buffers again. */
    boolean isIdle() {
        return !accessing.get();
    }
}
