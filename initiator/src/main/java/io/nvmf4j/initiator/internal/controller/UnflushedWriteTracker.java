package io.nvmf4j.initiator.internal.controller;

import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Remembers which controllers hold a device's unflushed writes, so that no flush succeeds after a cache was lost.
 * Thread-safe.
 *
 * <p>Flushes are numbered, and a write marks its controller's cache with the number of the next flush. So only the
 * first write after each flush takes the monitor. A cache epoch is an nvmf4j target's token for the contents of a
 * cache: controllers with the same epoch share that cache.
 */
public final class UnflushedWriteTracker {
    /** One controller's write cache. */
    public static final class Cache {
        private final boolean isVolatile;
        private final @Nullable UUID epoch;

        /** The flush that must succeed to cover all its writes. {@code flushed} is the latest that succeeded. */
        private volatile long dirtyUntil;

        private long flushed;

        /** The writes up to this flush cannot be flushed here, because an ANA change moved the namespace elsewhere. */
        private long movedUntil;

        /** The latest flush that was refused for that reason. */
        private long refusedFlush;

        /** The first flush to begin after this controller was connected. */
        private long firstFlush = Long.MAX_VALUE;

        /** The device's controllers are numbered in the order in which they were connected. */
        private long order;

        private volatile boolean disconnected;

        Cache(boolean isVolatile, @Nullable UUID epoch) {
            this.isVolatile = isVolatile;
            this.epoch = epoch;
        }

        boolean isDisconnected() {
            return disconnected;
        }

        public void onDisconnected() {
            disconnected = true;
        }
    }

    private final boolean acceptsLoss;
    private final LongConsumer onLoss;
    private final List<Cache> dirty = new ArrayList<>();
    private volatile long nextFlush = 1;

    private List<Cache> usable = List.of();
    private long connections;

    // Losses are numbered from 1. These are the latest that was found, that a flush reported, that a listener was told
    // of, and that the program acknowledged.
    private long lossesFound;
    private long lossesReported;
    private long lossesNotified;
    private long lossesAcknowledged;

    /** Earlier flushes were called before the last acknowledgement, so their callers may not know of the loss. */
    private long firstAllowedFlush;

    /** {@code onLoss} gets the number of each loss, on any thread, and must not block. */
    public UnflushedWriteTracker(boolean acceptsLoss, LongConsumer onLoss) {
        this.acceptsLoss = acceptsLoss;
        this.onLoss = onLoss;
    }

    /** Called before the controller carries any I/O. */
    public synchronized void onConnected(Cache cache) {
        cache.firstFlush = nextFlush;
        cache.order = ++connections;
    }

    /** Takes the caches of the controllers that I/O can now use, and finds losses that need no flush to show. */
    public synchronized void onUsable(List<Cache> caches) {
        usable = caches;
        findLosses();
    }

    /** Called before the write's caller learns of its success. */
    public void onWritten(Cache cache) {
        if (cache.dirtyUntil < nextFlush && cache.isVolatile) {
            markDirty(cache);
        }
    }

    /** Takes the next flush number. */
    public synchronized long beginFlush() {
        long flush = nextFlush;
        nextFlush = flush + 1;
        return flush;
    }

    public synchronized boolean isDirty() {
        return !dirty.isEmpty();
    }

    /** The controller is alive, and refused a flush because of its ANA state. */
    public synchronized void onMoved(Cache cache, long flush) {
        cache.refusedFlush = Math.max(cache.refusedFlush, flush);
        cache.movedUntil = cache.dirtyUntil;
    }

    /**
     * Records that a Flush command succeeded on one controller.
     *
     * @return another cache that must also be flushed, or null if {@link #allowsFlush} now decides the result
     */
    public synchronized @Nullable Cache onFlushed(Cache through, long flush) {
        Cache remaining = null;
        boolean lost = false;
        for (int i = dirty.size() - 1; i >= 0; i--) {
            Cache cache = dirty.get(i);
            boolean moved = cache.movedUntil >= Math.min(flush, cache.dirtyUntil);
            // Without cache epochs, a Flush on the new path after an ANA change is taken to cover the old path's
            // writes. The new controller must predate the change, or else the target may have rebooted in between.
            boolean inherited = moved && through.firstFlush <= cache.refusedFlush;
            if (cache == through || (cache.epoch != null ? cache.epoch.equals(through.epoch) : inherited)) {
                cache.flushed = Math.max(cache.flushed, flush);
            } else if (cache.flushed < flush && (cache.disconnected || moved)) {
                cache.flushed = beginFlush();
                lost = true;
            } else if (cache.flushed < flush) {
                remaining = cache;
            }
            if (cache.flushed >= cache.dirtyUntil) {
                dirty.remove(i);
            }
        }
        if (lost) {
            onLoss.accept(++lossesFound);
        }
        return remaining;
    }

    /**
     * A Flush failed in the target's storage, which may not report that again. This counts as a loss even if no cache
     * is marked dirty, since an I/O channel may not yet have seen the completion of a write.
     */
    public synchronized void onFlushFailed(Cache cache) {
        if (cache.isVolatile) {
            dirty.forEach(each -> each.flushed = nextFlush);
            dirty.clear();
            beginFlush();
            onLoss.accept(++lossesFound);
        }
    }

    /** Whether a flush may succeed. If not, the caller must fail it, which counts as reporting the losses so far. */
    public synchronized boolean allowsFlush(long flush) {
        if (!hasUnacknowledgedLoss() && flush >= firstAllowedFlush) {
            return true;
        }
        lossesReported = lossesFound;
        return false;
    }

    public synchronized boolean hasUnacknowledgedLoss() {
        return !acceptsLoss && lossesFound > lossesAcknowledged;
    }

    public synchronized void onListenerCalled(long loss) {
        lossesNotified = Math.max(lossesNotified, loss);
    }

    /**
     * A program that handles a flush's exception must not also acknowledge a later loss that only a listener knows of.
     * So what listeners were told counts only while no loss that a flush reported is unacknowledged.
     */
    public synchronized void acknowledge() {
        long known = lossesReported > lossesAcknowledged ? lossesReported : lossesNotified;
        if (!acceptsLoss && known > lossesAcknowledged) {
            firstAllowedFlush = nextFlush;
            lossesAcknowledged = known;
        }
    }

    private void findLosses() {
        boolean lost = false;
        for (int i = dirty.size() - 1; i >= 0; i--) {
            if (isLost(dirty.get(i))) {
                dirty.remove(i).flushed = beginFlush();
                lost = true;
            }
        }
        if (lost) {
            onLoss.accept(++lossesFound);
        }
    }

    /** Whether no flush can cover a cache any more. Another epoch proves that only if it is a newer controller's. */
    private boolean isLost(Cache cache) {
        if (!cache.disconnected || usable.isEmpty()) {
            return false;
        } else if (cache.epoch == null) {
            return cache.movedUntil < cache.dirtyUntil;
        }
        return usable.stream().noneMatch(other -> cache.epoch.equals(other.epoch))
                && usable.stream().anyMatch(other -> other.order > cache.order);
    }

    private synchronized void markDirty(Cache cache) {
        if (!dirty.contains(cache)) {
            dirty.add(cache);
        }
        cache.dirtyUntil = nextFlush;
        if (cache.disconnected) { // A queue that was not polled sees a write's completion late.
            findLosses();
        }
    }
}
