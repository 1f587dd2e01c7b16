package io.nvmf4j.initiator.internal;

import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * Remembers which controllers hold a device's unflushed writes, so that a flush never vouches for a lost cache.
 * Thread-safe.
 *
 * <p>Flushes are numbered, and a write stamps its controller's cache with the number of the next. So only the first write
 * after each flush takes the monitor; the others read two fields.
 */
final class CacheLedger {
    /** What one controller has acknowledged. */
    static final class Cache {
        private final boolean isVolatile;
        private final @Nullable UUID epoch;

        /** The flush that must succeed to cover all its writes, and the latest one that did. */
        private volatile long dirtyUntil;

        private long flushed;

        /** The writes up to this flush cannot be flushed here, because the namespace has moved to other paths. */
        private long movedUntil;

        /** The latest flush that was refused for that reason. */
        private long refusedFlush;

        /** The first flush to begin after this controller was connected. */
        private long firstFlush = Long.MAX_VALUE;

        private volatile boolean disconnected;

        Cache(boolean isVolatile, @Nullable UUID epoch) {
            this.isVolatile = isVolatile;
            this.epoch = epoch;
        }

        boolean isDisconnected() {
            return disconnected;
        }

        void onDisconnected() {
            disconnected = true;
        }
    }

    private final boolean acceptsLoss;
    private final List<Cache> dirty = new ArrayList<>();
    private volatile long nextFlush = 1;

    /** Flushes before this one began before a loss was reported, so each of them must report it too. */
    private volatile long firstSoundFlush;

    CacheLedger(boolean acceptsLoss) {
        this.acceptsLoss = acceptsLoss;
    }

    /** Called before the controller carries any I/O. */
    synchronized void onConnected(Cache cache) {
        cache.firstFlush = nextFlush;
    }

    /** Called before the write's caller learns of its success. */
    void onWritten(Cache cache) {
        if (cache.dirtyUntil < nextFlush && cache.isVolatile) {
            markDirty(cache);
        }
    }

    synchronized long beginFlush() {
        return advance();
    }

    synchronized boolean isDirty() {
        return !dirty.isEmpty();
    }

    /** The controller is alive, and refused a flush because of its ANA state. */
    synchronized void onMoved(Cache cache, long flush) {
        cache.refusedFlush = Math.max(cache.refusedFlush, flush);
        cache.movedUntil = cache.dirtyUntil;
    }

    /**
     * Notes that a flush succeeded on one controller.
     *
     * @return another cache that it must still reach, or null when {@link #vouches} has the verdict
     */
    synchronized @Nullable Cache onFlushed(Cache through, long flush) {
        Cache remaining = null;
        for (int i = dirty.size() - 1; i >= 0; i--) {
            Cache cache = dirty.get(i);
            boolean moved = cache.movedUntil >= Math.min(flush, cache.dirtyUntil);
            // Without epochs, a subsystem that moves a namespace in good order answers for its cache, but only
            // through a controller that it had by then. A later one may have come after a reboot.
            boolean inherited = moved && through.firstFlush <= cache.refusedFlush;
            if (cache == through || (cache.epoch != null ? cache.epoch.equals(through.epoch) : inherited)) {
                cache.flushed = Math.max(cache.flushed, flush);
            } else if (cache.flushed < flush && (cache.disconnected || moved)) {
                cache.flushed = advance();
                firstSoundFlush = acceptsLoss ? 0 : nextFlush;
            } else if (cache.flushed < flush) {
                remaining = cache;
            }
            if (cache.flushed >= cache.dirtyUntil) {
                dirty.remove(i);
            }
        }
        return remaining;
    }

    boolean vouches(long flush) {
        return flush >= firstSoundFlush;
    }

    private synchronized void markDirty(Cache cache) {
        if (!dirty.contains(cache)) {
            dirty.add(cache);
        }
        cache.dirtyUntil = nextFlush;
    }

    private synchronized long advance() {
        long flush = nextFlush;
        nextFlush = flush + 1;
        return flush;
    }
}
