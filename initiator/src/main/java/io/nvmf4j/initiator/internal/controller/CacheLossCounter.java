package io.nvmf4j.initiator.internal.controller;

/**
 * Counts a device's lost caches, and how many of them the program has been told of and has acknowledged. Thread-safe.
 * Losses are numbered from 1.
 */
public final class CacheLossCounter {
    private final boolean accepted;
    private volatile long found;
    private volatile long acknowledged;

    /** The latest loss that a flush has reported, and the latest that a listener has heard of. */
    private long reported;

    private long notified;

    /** Earlier flushes were called before the last acknowledgement, so their callers may not know of the loss. */
    private volatile long firstAllowedFlush;

    /** If losses are {@code accepted}, none fails a flush. */
    CacheLossCounter(boolean accepted) {
        this.accepted = accepted;
    }

    /** Returns the number of the new loss. */
    synchronized long add() {
        long loss = found + 1;
        found = loss;
        return loss;
    }

    public synchronized void onListenerCalled(long loss) {
        notified = Math.max(notified, loss);
    }

    public boolean isUnacknowledged() {
        return !accepted && found > acknowledged;
    }

    /** Whether a flush may succeed. If not, the caller must fail it, and that counts as reporting the losses so far. */
    public boolean allowsFlush(long flush) {
        if (!isUnacknowledged() && flush >= firstAllowedFlush) {
            return true;
        }
        synchronized (this) {
            reported = found;
        }
        return false;
    }

    /**
     * A program that answers an exception must not also clear a later loss that only a listener has heard of. So the
     * listeners count only while no reported loss is open.
     */
    synchronized void acknowledge(long nextFlush) {
        long known = reported > acknowledged ? reported : notified;
        if (!accepted && known > acknowledged) {
            firstAllowedFlush = nextFlush; // Before the count, which a flush reads first.
            acknowledged = known;
        }
    }
}
