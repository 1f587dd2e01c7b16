package io.nvmf4j.backends.file;

import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntSupplier;

/**
 * Runs all the syncs of one open file, as a group commit. Thread-safe; reactors may call all but {@link #sync}.
 *
 * <p>The kernel reports lost data once for each open file, and then marks the pages clean. If two syncs overlapped, one
 * would fail and the other would succeed. So they run one at a time, and after the first failure every sync fails. One
 * sync serves all the tickets that were taken before it began.
 */
final class GroupSync {
    private final IntSupplier syncCall;
    private final AtomicInteger failure = new AtomicInteger();
    private volatile long startedSyncs;

    /** The call returns 0 or a positive errno. */
    GroupSync(IntSupplier syncCall) {
        this.syncCall = syncCall;
    }

    /** Returns a ticket that covers the writes that have completed so far. */
    long ticket() {
        return startedSyncs + 1;
    }

    /** Returns 0 once the ticket's writes are durable, or a positive errno. */
    synchronized int sync(long ticket) {
        long finished = startedSyncs;
        if (finished < ticket && failure.get() == 0) {
            startedSyncs = finished + 1;
            fail(syncCall.getAsInt());
        }
        return failure.get();
    }

    boolean hasFailed() {
        return failure.get() != 0;
    }

    void fail(int errno) {
        failure.compareAndSet(0, errno);
    }
}
