package io.nvmf4j.backends.rbd;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * Where the reactors meet the {@link ImageMonitor}: whether the image may be used, and the calls that librbd has. Thread-safe.
 *
 * <p>Each call starts under a lease, which ends before another target may serve. Where a clock has stood still, the blocklist
 * and the {@link ResultVerifier} stop a deposed owner.
 */
final class ImageIoLease {
    private static final int OPEN = 1 << 30;
    private static final int BATCH = 64;

    /** Readable when librbd has ended a call. */
    final int eventFd;

    /** {@link #OPEN}, and a count of those who use the image. It is replaced only while this is 0. */
    private final AtomicInteger state = new AtomicInteger();

    /** The calls whose requests were answered as in doubt. No other starts before they end, or they could overtake it. */
    private final AtomicInteger abandoned = new AtomicInteger();

    private final List<RbdChannel> channels = new ArrayList<>();
    private volatile @Nullable RbdRequest[] flights = new RbdRequest[0];
    private volatile long image;
    private volatile @Nullable Verification verification;
    private volatile long leaseEndNanos = System.nanoTime();
    private volatile boolean lockLost;
    private volatile long endBytes = Long.MAX_VALUE;
    private long largestBytes;
    private boolean closed;

    ImageIoLease(long sizeBytes) throws IOException {
        largestBytes = sizeBytes;
        eventFd = Errno.check(Libc.eventfd(0, Libc.O_NONBLOCK | Libc.O_CLOEXEC), "create an eventfd");
    }

    /** What {@link #reap} needs. Each thread has its own. */
    static MemorySegment newScratch() {
        return Arena.ofAuto().allocate(JAVA_LONG, BATCH);
    }

    void onNewClient(Verification its) {
        verification = its;
        lockLost = false;
    }

    /** For those who use the image. */
    Verification verification() {
        return Objects.requireNonNull(verification);
    }

    void open(RbdImage opened) {
        image = opened.handle.address();
        state.updateAndGet(now -> now | OPEN);
    }

    void shut() {
        state.updateAndGet(now -> now & ~OPEN);
    }

    boolean isDrained() {
        return state.get() == 0;
    }

    /** From the keeper alone. An image that has not shrunk has no end here, since it may have grown since. */
    void onMeasured(long sizeBytes) {
        largestBytes = Math.max(largestBytes, sizeBytes);
        endBytes = sizeBytes < largestBytes ? sizeBytes : Long.MAX_VALUE;
    }

    /** A call across the end of a shrunk image would change the part before it. */
    boolean reaches(long offsetBytes) {
        return offsetBytes <= endBytes;
    }

    void renew(long endNanos) {
        leaseEndNanos = endNanos;
    }

    /** It reads the clock itself, since the process may have been paused within a reactor's turn. */
    boolean hasLease() {
        return System.nanoTime() - leaseEndNanos < 0;
    }

    /** Whether librbd has failed a call for want of the lock since {@link #onNewClient}. */
    boolean hasLostLock() {
        return lockLost;
    }

    boolean hasAbandoned() {
        return abandoned.get() != 0;
    }

    boolean admits() {
        return (state.get() & OPEN) != 0 && !lockLost && !hasAbandoned() && hasLease();
    }

    /** The image, for one call that {@link #leave} ends. It is 0 if none may start. */
    long enter() {
        for (int now; ((now = state.get()) & OPEN) != 0; ) {
            if (state.compareAndSet(now, now + 1)) {
                if (admits()) {
                    return image;
                }
                leave();
                break;
            }
        }
        return 0;
    }

    void leave() {
        state.decrementAndGet();
    }

    void note(long result) {
        if (meansLostLock(result)) {
            lockLost = true;
        }
    }

    static boolean meansLostLock(long result) {
        return result == -RadosClient.BLOCKLISTED || result == -Errno.EROFS;
    }

    void onAbandoned(int change) {
        abandoned.addAndGet(change);
    }

    /** Gives the calls that have ended back to their channels. librbd has one queue of them for all reactors. */
    void reap(MemorySegment scratch) {
        int now;
        do {
            now = state.get();
            if ((now & ~OPEN) == 0) {
                return;
            }
        } while (!state.compareAndSet(now, now + 1));
        try {
            for (int count = BATCH; count == BATCH; ) {
                count = RbdAio.poll(image, scratch);
                giveBack(scratch, 0, count);
            }
        } finally {
            leave();
        }
    }

    /** librbd names each completion once, so those after one that throws are given back all the same. */
    private void giveBack(MemorySegment completions, int from, int count) {
        int next = from;
        try {
            while (next < count) {
                long completion = completions.getAtIndex(JAVA_LONG, next++);
                RbdRequest flight = Objects.requireNonNull(flights[(int) RbdAio.tag(completion)]);
                long result = RbdAio.result(completion);
                RbdAio.release(completion);
                verification().onEnded(flight, result);
            }
        } finally {
            if (next < count) {
                giveBack(completions, next, count);
            }
        }
    }

    /** Has each channel answer the requests that wait for a cluster which does not. */
    synchronized void abandonCalls() {
        channels.forEach(RbdChannel::abandonSoon);
    }

    synchronized void add(RbdChannel channel, RbdRequest[] own) throws IOException {
        if (closed) {
            throw new IOException("the image is closed");
        }
        @Nullable RbdRequest[] table = flights;
        int first = 0;
        while (first < table.length && table[first] != null) {
            first += own.length;
        }
        table = Arrays.copyOf(table, Math.max(table.length, first + own.length));
        for (int i = 0; i < own.length; i++) {
            own[i].tag = first + i;
            table[first + i] = own[i];
        }
        flights = table;
        channels.add(channel);
    }

    /** @param ended those of its flights that librbd will not name again: all, or none */
    synchronized void remove(RbdChannel channel, RbdRequest[] ended) {
        @Nullable RbdRequest[] table = flights.clone();
        Arrays.stream(ended).forEach(flight -> table[flight.tag] = null);
        flights = table;
        channels.remove(channel);
        closeIfUnused();
    }

    /** Called once librbd can signal no more. */
    synchronized void close() {
        closed = true;
        closeIfUnused();
    }

    private void closeIfUnused() {
        if (closed && channels.isEmpty()) {
            Libc.close(eventFd);
        }
    }
}
