package io.nvmf4j.target.internal.nvm;

import io.nvmf4j.target.internal.queue.Inbox;
import java.util.List;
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

    private final MultiStepCompare owner;
    private final List<RangeLockTable> lockTables;
    private @Nullable RuntimeException failure;
    private boolean acquiring;

    /** The index of the table that it has reached, or the number of tables once it is back at its owner. */
    private int position;

    /** The owner is called on its own poll group. It must release even a lock that could not be acquired. */
    RangeLock(MultiStepCompare owner) {
        this.owner = owner;
        this.lockTables = owner.channel.namespace.lockTables;
    }

    void acquire(long offsetBytes, long lengthBytes) {
        this.offsetBytes = offsetBytes;
        this.lengthBytes = lengthBytes;
        visitAll(true);
    }

    void release() {
        visitAll(false);
    }

    boolean overlaps(long otherOffsetBytes, long otherLengthBytes) {
        return otherOffsetBytes < offsetBytes + lengthBytes && offsetBytes - otherOffsetBytes < otherLengthBytes;
    }

    private void visitAll(boolean toAcquire) {
        acquiring = toAcquire;
        failure = null;
        position = -1;
        visitNext();
    }

    private void visitNext() {
        position++;
        (position < lockTables.size() ? lockTables.get(position).pollGroup : owner.channel.pollGroup).inbox.send(this);
    }

    /** The lock moves on in spite of the failure, or its command would wait for ever. */
    @Override
    protected void onArrivalFailed(RuntimeException cause) {
        if (position < lockTables.size()) {
            lockTables.get(position).withdraw(this);
            failure = cause;
            visitNext();
        } else if (acquiring) {
            owner.abort(cause);
        }
    }

    @Override
    protected void onArrival() {
        if (position < lockTables.size() && acquiring) {
            lockTables.get(position).acquire(this);
        } else if (position < lockTables.size()) {
            lockTables.get(position).release(this);
            visitNext();
        } else if (!acquiring) {
            owner.free();
        } else if (failure != null) {
            owner.abort(failure);
        } else {
            owner.readNext();
        }
    }
}
