package io.nvmf4j.initiator.internal.device;

import io.nvmf4j.core.memory.Region;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * The registered pages through which a device copies all other memory. Thread-safe. Each page has a bit, and a run of
 * pages is taken with one compare-and-set. Only callers that find no room take a lock, and wait in order.
 */
final class BounceBufferPool {
    /** The pages whose bits are in one word. */
    static final int UNIT_BYTES = Long.SIZE * Region.PAGE_BYTES;

    static final int MAX_PIECE_BYTES = UNIT_BYTES / 2;
    static final long NONE = -1;

    final Region region;

    private final AtomicLongArray taken;
    private final ReentrantLock waitQueue = new ReentrantLock(true);
    private volatile @Nullable Thread firstWaiter;

    BounceBufferPool(Region region) {
        this.region = region;
        this.taken = new AtomicLongArray((int) (region.sizeBytes() / UNIT_BYTES));
    }

    /** Takes a piece and returns its offset. Returns {@link #NONE} if no piece is free or other callers are waiting. */
    long tryAcquire(int lengthBytes) {
        return waitQueue.isLocked() ? NONE : find(lengthBytes);
    }

    /** Waits for a piece, or returns {@link #NONE} after an interrupt. The caller must hold no other piece. */
    long acquire(int lengthBytes) {
        long offsetBytes = tryAcquire(lengthBytes);
        if (offsetBytes != NONE) {
            return offsetBytes;
        }
        try {
            waitQueue.lockInterruptibly();
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            return NONE;
        }
        try {
            firstWaiter = Thread.currentThread();
            while ((offsetBytes = find(lengthBytes)) == NONE
                    && !Thread.currentThread().isInterrupted()) {
                LockSupport.park(this);
            }
            return offsetBytes;
        } finally {
            firstWaiter = null;
            waitQueue.unlock();
        }
    }

    void release(long offsetBytes, int lengthBytes) {
        int page = (int) (offsetBytes / Region.PAGE_BYTES);
        taken.getAndAdd(page / Long.SIZE, -(run(lengthBytes) << page % Long.SIZE));
        LockSupport.unpark(firstWaiter);
    }

    private long find(int lengthBytes) {
        long run = run(lengthBytes);
        int pages = Long.bitCount(run);
        for (int word = 0; word < taken.length(); ) {
            long bits = taken.get(word);
            long starts = ~bits;
            for (int i = 1; i < pages && starts != 0; i++) {
                starts &= ~bits >>> i;
            }
            int page = Long.numberOfTrailingZeros(starts);
            if (starts == 0) {
                word++;
            } else if (taken.compareAndSet(word, bits, bits | run << page)) {
                return (long) word * UNIT_BYTES + (long) page * Region.PAGE_BYTES;
            }
        }
        return NONE;
    }

    private static long run(int lengthBytes) {
        return (1L << Math.ceilDiv(lengthBytes, Region.PAGE_BYTES)) - 1;
    }
}
