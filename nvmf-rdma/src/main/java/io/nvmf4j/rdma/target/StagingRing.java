package io.nvmf4j.rdma.target;

import io.nvmf4j.core.collect.IntQueue;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.rdma.target.StagingMemory.Area;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * Hands out one direction of an iWARP queue's {@link StagingMemory}, in pieces that are freed oldest first. The queue's
 * reactor owns it. It moves to a larger area when it is too small, and back to its first one when traffic has fallen. If
 * it gets no larger area, it goes on with the one it has.
 */
final class StagingRing {
    static final int NO_ROOM = -1;

    private static final int GROWTH_FACTOR = 8;
    private static final int LARGEST_BYTES = 1 << 20;

    /** How often a larger area must be needed to be kept, and how long the ring waits after it was refused one. */
    private static final Duration REVIEW_PERIOD = Duration.ofSeconds(5);

    private final StagingMemory memory;
    private final boolean forReads;
    private final HostShares.Share share;
    private final Reactor owner;
    private final Timer review;
    private final IntQueue pieceBytes;
    private final Area first;
    private Area area;

    /** The area to move to as soon as no piece is in use. */
    private @Nullable Area next;

    private int oldestOffset;
    private int newestOffset;
    private int usedBytes;
    private int peakBytes;
    private int chargedBytes;
    private boolean registering;
    private boolean refused;
    private boolean closed;

    StagingRing(StagingMemory memory, boolean forReads, HostShares.Share share, Reactor owner, int mostPieces) {
        this.memory = memory;
        this.forReads = forReads;
        this.share = share;
        this.owner = owner;
        this.review = owner.timer(this::review);
        this.pieceBytes = new IntQueue(mostPieces);
        this.first = memory.firstArea(forReads);
        this.area = first;
    }

    /**
     * Takes a piece at {@link #newestAddress}, and returns its length, which may be less than is wanted. It returns
     * {@link #NO_ROOM} only while other pieces are in use.
     */
    int take(int wantedBytes, boolean mayGrow) {
        if (next != null) {
            return NO_ROOM;
        }
        int capacity = area.sizeBytes();
        int offset = oldestOffset + usedBytes & capacity - 1;
        int length = Math.min(wantedBytes, Math.min(capacity / 2, capacity - offset));
        boolean full = length > capacity - usedBytes;
        // At a READ depth of one or two, even a large transfer never fills the ring.
        if ((full || wantedBytes > capacity) && mayGrow && !registering && !refused) {
            grow();
        }
        if (full) {
            return NO_ROOM;
        }
        newestOffset = offset;
        usedBytes += length;
        peakBytes = Math.max(peakBytes, usedBytes);
        pieceBytes.add(length);
        return length;
    }

    int capacityBytes() {
        return area.sizeBytes();
    }

    int key() {
        return area.key();
    }

    long newestAddress() {
        return area.address() + newestOffset;
    }

    long oldestAddress() {
        return area.address() + oldestOffset;
    }

    int oldestBytes() {
        return pieceBytes.peek();
    }

    void freeOldest() {
        int length = pieceBytes.remove();
        usedBytes -= length;
        oldestOffset = usedBytes == 0 ? 0 : oldestOffset + length & area.sizeBytes() - 1;
        moveIfEmpty();
    }

    /** Returns its share. The areas are released with the connection. */
    void close() {
        closed = true;
        review.cancel();
        charge(-chargedBytes);
    }

    /** It takes at most a quarter of what all hosts have left, so that later queues can grow too. */
    private void grow() {
        int wanted = Math.min(GROWTH_FACTOR * area.sizeBytes(), LARGEST_BYTES);
        int allowed = Math.min(share.left(), memory.shares.left() / 4);
        int sizeBytes = Integer.highestOneBit(Math.min(wanted, allowed));
        if (sizeBytes <= area.sizeBytes()) {
            refused = true;
            reviewLater();
            return;
        }
        registering = true;
        charge(sizeBytes);
        memory.register(sizeBytes, forReads, owner, larger -> {
            if (!closed) {
                onRegistered(larger, sizeBytes);
            }
        });
    }

    private void onRegistered(@Nullable Area larger, int sizeBytes) {
        registering = false;
        if (larger == null) {
            refused = true;
            charge(-sizeBytes);
        } else {
            next = larger;
            moveIfEmpty();
        }
        reviewLater();
    }

    private void moveIfEmpty() {
        if (next != null && pieceBytes.isEmpty()) {
            Area old = area;
            area = next;
            next = null;
            if (!old.equals(first)) {
                charge(-old.sizeBytes());
                memory.release(old);
            }
        }
    }

    private void review() {
        refused = false;
        if (!area.equals(first)) {
            if (peakBytes <= first.sizeBytes() && next == null && !registering) {
                next = first;
                moveIfEmpty();
            } else {
                reviewLater();
            }
        } else if (next != null) {
            reviewLater();
        }
        peakBytes = usedBytes;
    }

    private void reviewLater() {
        if (!review.isRunning()) {
            review.start(REVIEW_PERIOD);
        }
    }

    private void charge(int bytes) {
        chargedBytes += bytes;
        share.add(bytes);
    }
}
