package io.nvmf4j.initiator.internal;

/**
 * Counts a device's lost caches, and how many of them the program has been told of and has acknowledged. Thread-safe.
 * Losses are numbered from 1.
 */
final class CacheLosses {
    private final boolean accepted;
    private volatile long found;
    private volatile long acknowledged;

    /** The latest loss that a flush has reported, and the latest that a listener has heard of. */
    private long reported;

    private long heard;

    /** Earlier flushes were called before the last acknowledgement, so their callers may not know of the loss. */
    private volatile long firstSoundFlush;

    /** If losses are {@code accepted}, none fails a flush. */
    CacheLosses(boolean accepted) {
        this.accepted = accepted;
    }

    /** Returns the number of the new loss. */
    synchronized long add() {
        long loss = found + 1;
        found = loss;
        return loss;
    }

    synchronized void onHeard(long loss) {
        heard = Math.max(heard, loss);
    }

    boolean isUnacknowledged() {
        return !accepted && found > acknowledged;
    }

    /** Whether a flush may succeed. If not, the caller must fail it, and that counts as reporting the losses so far. */
    boolean vouches(long flush) {
        if (!isUnacknowledged() && flush >= firstSoundFlush) {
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
        long known = reported > acknowledged ? reported : heard;
        if (!accepted && known > acknowledged) {
            firstSoundFlush = nextFlush; // Before the count, which a flush reads first.
            acknowledged = known;
        }
    }
}
