package io.nvmf4j.initiator.internal.device;

import io.nvmf4j.initiator.internal.io.IoChannel;
import io.nvmf4j.initiator.internal.io.IoRequest;
import io.nvmf4j.initiator.internal.model.IoType;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** An operation of the blocking or the future front, which crosses from the caller's thread to a worker and back. */
final class HandedOffRequest extends ApiRequest {
    /** Set by the device before the hand-off. */
    @Nullable
    IoChannel channel;

    /** For the future front: what to do at the end. It must not block. */
    @Nullable
    Runnable whenFinished;

    /** The worker that counts this request until it is finished; a blocking caller counts itself. */
    @Nullable
    IoReactor countedBy;

    /** For a {@link SharedChannels}'s copy: the operation that it runs. */
    @Nullable
    IoRequest original;

    private volatile boolean done;
    private volatile boolean interrupted;
    private volatile @Nullable Thread waiter;

    HandedOffRequest(IoType type, long offsetBytes, long lengthBytes) {
        describe(type, offsetBytes, lengthBytes);
    }

    boolean isDone() {
        return done;
    }

    @Override
    public boolean isInterrupted() {
        return interrupted || (original != null && original.isInterrupted());
    }

    @Override
    public void finished() {
        if (countedBy != null) {
            countedBy.leave();
            countedBy = null;
        }
        if (whenFinished != null) {
            whenFinished.run();
        } else {
            done = true;
            LockSupport.unpark(waiter);
        }
    }

    /** Parks until the end. An interrupt stays set, and ends the request only if it is waiting for a path. */
    void await() {
        boolean wasInterrupted = false;
        waiter = Thread.currentThread();
        while (!done) {
            LockSupport.park(this);
            if (Thread.interrupted() && !wasInterrupted) {
                wasInterrupted = true;
                interrupted = true;
                if (channel != null) {
                    channel.onInterrupted();
                }
            }
        }
        if (wasInterrupted) {
            Thread.currentThread().interrupt();
        }
    }
}
