package io.nvmf4j.backends.file;

import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntSupplier;

/**
 * All syncs of one open file. Thread-safe; reactors may call everything but {@link #sync}.
 *
 * <p>The kernel reports lost data once for each open file, and then marks the pages clean. Of two syncs that overlap,
 * one would be told and the other would succeed. So they run one at a time, and the first failure stands for ever. One
 * sync serves everyone who asked before it began.
 */
final class GroupSync {
    private final IntSupplier syncCall;
    private final AtomicInteger failure = new AtomicInteger();
    private volatile long begun;

    /** The call returns 0 or a positive error number. */
    GroupSync(IntSupplier syncCall) {
        this.syncCall = syncCall;
    }

    /** Stands for the writes that have completed by now. */
    long ticket() {
        return begun + 1;
    }

    /** Returns 0 once the ticket's writes are durable, or a positive error number. */
    synchronized int sync(long ticket) {
        long finished = begun;
        if (finished < ticket && failure.get() == 0) {
            begun = finished + 1;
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
