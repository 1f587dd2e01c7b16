package io.nvmf4j.target.internal.nvm;

import io.nvmf4j.target.internal.queue.Inbox;
import io.nvmf4j.target.internal.queue.PollGroup;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * An exclusive lock on an LBA range, which a Compare-and-Write holds on its block. The lock is a message that visits
 * the {@link RangeLockTable} of each poll group in turn and then returns to its own: once to be acquired, and once to
 * be released. All locks visit the tables in the same order, so they cannot deadlock. The reactor that it has reached
 * owns it.
 */
final class RangeLock extends Inbox.Message {
    final RangeLockTable.Barrier barrier = new RangeLockTable.Barrier(this::visitNext);
    long offsetBytes;
    long lengthBytes;

    /** Its position among the waiters of the table that it has reached. */
    long ticket;

    private final List<RangeLockTable> lockTables;
    private final PollGroup home;
    private final Runnable onAcquired;
    private final Consumer<RuntimeException> onFailed;
    private final Runnable onReleased;
    private @Nullable RuntimeException failure;
    private boolean acquiring;
    private int position;

    /** The callbacks run on the {@code home} poll group. A lock that could not be acquired must still be released. */
    RangeLock(
            List<RangeLockTable> lockTables,
            PollGroup home,
            Runnable onAcquired,
            Consumer<RuntimeException> onFailed,
            Runnable onReleased) {
        this.lockTables = lockTables;
        this.home = home;
        this.onAcquired = onAcquired;
        this.onFailed = onFailed;
        this.onReleased = onReleased;
    }

    void acquire(long offsetBytes, long lengthBytes) {
        this.offsetBytes = offsetBytes;
        this.lengthBytes = lengthBytes;
        startTour(true);
    }

    void release() {
        startTour(false);
    }

    boolean overlaps(long otherOffsetBytes, long otherLengthBytes) {
        return otherOffsetBytes < offsetBytes + lengthBytes && offsetBytes - otherOffsetBytes < otherLengthBytes;
    }

    private void startTour(boolean toAcquire) {
        acquiring = toAcquire;
        failure = null;
        position = -1;
        visitNext();
    }

    private void visitNext() {
        position++;
        (position < lockTables.size() ? lockTables.get(position).pollGroup : home).inbox.send(this);
    }

    /** The lock moves on in spite of the failure, or its command would wait for ever. */
    @Override
    protected void onArrivalFailed(RuntimeException cause) {
        if (position < lockTables.size()) {
            lockTables.get(position).withdraw(this);
            failure = cause;
            visitNext();
        } else if (acquiring) {
            onFailed.accept(cause);
        }
    }

    @Override
    protected void onArrival() {
        if (position == lockTables.size() && acquiring && failure != null) {
            onFailed.accept(failure);
        } else if (position == lockTables.size()) {
            (acquiring ? onAcquired : onReleased).run();
        } else if (acquiring) {
            lockTables.get(position).acquire(this);
        } else {
            lockTables.get(position).release(this);
            visitNext();
        }
    }
}
