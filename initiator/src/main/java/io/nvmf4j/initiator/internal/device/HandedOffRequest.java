package io.nvmf4j.initiator.internal.device;

import io.nvmf4j.initiator.internal.io.IoChannel;
import io.nvmf4j.initiator.internal.io.IoRequest;
import io.nvmf4j.initiator.internal.model.IoType;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** A request of the blocking or the future API. It passes from the caller's thread to an {@link IoReactor} and back. */
final class HandedOffRequest extends ApiRequest {
    /** Set before the request is handed off. */
    @Nullable
    IoChannel channel;

    /** Runs when the request has finished, if nobody waits in {@link #await}. It must not block. */
    @Nullable
    Runnable whenFinished;

    /** The reactor that counts this request as a caller until it has finished. A blocking caller counts itself. */
    @Nullable
    IoReactor countedBy;

    /** For a copy that runs on the fallback channel: the request that it was copied from. */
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

    /** Parks until the request has finished. An interrupt stays set, but ends only a wait for a path. */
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
