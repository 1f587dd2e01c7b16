package io.nvmf4j.initiator.internal;

import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** An operation of the blocking or the future front, which crosses from the caller's thread to a worker and back. */
final class Request extends Operation {
    /** Set by the device before the hand-off. */
    @Nullable
    Lane lane;

    /** For the future front: what to do at the end. It must not block. */
    @Nullable
    Runnable whenFinished;

    /** The worker that counts this request until it is finished; a blocking caller counts itself. */
    @Nullable
    Worker countedBy;

    /** For a {@link StandIn}'s copy: the operation that it runs. */
    @Nullable
    Operation original;

    private volatile boolean done;
    private volatile boolean abandoned;
    private volatile @Nullable Thread waiter;

    Request(Kind kind, long offsetBytes, long lengthBytes) {
        describe(kind, offsetBytes, lengthBytes);
    }

    boolean isDone() {
        return done;
    }

    @Override
    boolean isAbandoned() {
        return abandoned || (original != null && original.isAbandoned());
    }

    @Override
    void finished() {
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
        boolean interrupted = false;
        waiter = Thread.currentThread();
        while (!done) {
            LockSupport.park(this);
            if (Thread.interrupted() && !interrupted) {
                interrupted = true;
                abandoned = true;
                if (lane != null) {
                    lane.onAbandoned();
                }
            }
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }
}
