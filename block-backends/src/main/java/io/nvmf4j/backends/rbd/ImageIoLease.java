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
 * The state that the reactors share with the {@link ImageMonitor}: whether the image may be used, and which calls
 * librbd has. Thread-safe.
 *
 * <p>A call starts only under a lease, which expires before another target may serve. If the clock has stood still, as
 * in a suspended machine, the blocklist and the {@link ResultVerifier} stop the former owner.
 */
final class ImageIoLease {
    private static final int OPEN = 1 << 30;
    private static final int BATCH = 64;

    /** Readable when librbd has ended a call. */
    final int eventFd;

    /** Whether librbd has failed a call because the lock was lost, since {@link #onNewClient}. */
    volatile boolean lockLost;

    /** The {@link #OPEN} bit, plus the count of the image's users. The image is replaced only while this is 0. */
    private final AtomicInteger state = new AtomicInteger();

    /**
     * The count of calls whose requests were completed as in doubt. No new call starts until they have ended, because
     * they could overwrite its data.
     */
    private final AtomicInteger abandoned = new AtomicInteger();

    private final List<RbdChannel> channels = new ArrayList<>();
    private volatile @Nullable RbdCall[] calls = new RbdCall[0];
    private volatile long image;
    private volatile @Nullable VerifierThreads verifierThreads;
    private volatile long leaseEndNanos = System.nanoTime();
    private volatile long endBytes = Long.MAX_VALUE;
    private long largestBytes;
    private boolean closed;

    ImageIoLease(long sizeBytes) throws IOException {
        largestBytes = sizeBytes;
        eventFd = Errno.check(Libc.eventfd(0, Libc.O_NONBLOCK | Libc.O_CLOEXEC), "create an eventfd");
    }

    /** Memory for {@link #reap}. Each thread needs its own. */
    static MemorySegment newScratch() {
        return Arena.ofAuto().allocate(JAVA_LONG, BATCH);
    }

    void onNewClient(VerifierThreads threads) {
        verifierThreads = threads;
        lockLost = false;
    }

    /** Only for a caller that has acquired the image. */
    VerifierThreads verifierThreads() {
        return Objects.requireNonNull(verifierThreads);
    }

    void enable(RbdImage opened) {
        image = opened.handle.address();
        state.updateAndGet(now -> now | OPEN);
    }

    void disable() {
        state.updateAndGet(now -> now & ~OPEN);
    }

    boolean isDrained() {
        return state.get() == 0;
    }

    /** Called only by the monitor. The limit is set only while the image is shrunk, since it may grow at any time. */
    void onMeasured(long sizeBytes) {
        largestBytes = Math.max(largestBytes, sizeBytes);
        endBytes = sizeBytes < largestBytes ? sizeBytes : Long.MAX_VALUE;
    }

    /** librbd would carry out the first part of a call that crosses the end of a shrunk image, so none may start. */
    boolean isWithinImage(long callEndBytes) {
        return callEndBytes <= endBytes;
    }

    void renew(long endNanos) {
        leaseEndNanos = endNanos;
    }

    /** Reads the clock itself, since the process may have been paused within a reactor's turn. */
    boolean hasLease() {
        return System.nanoTime() - leaseEndNanos < 0;
    }

    boolean hasAbandoned() {
        return abandoned.get() != 0;
    }

    boolean isUsable() {
        return (state.get() & OPEN) != 0 && !lockLost && !hasAbandoned() && hasLease();
    }

    /** Returns the image's handle for one call, or 0 if no call may start. {@link #release} must follow a success. */
    long acquire() {
        for (int now; ((now = state.get()) & OPEN) != 0; ) {
            if (state.compareAndSet(now, now + 1)) {
                if (isUsable()) {
                    return image;
                }
                release();
                break;
            }
        }
        return 0;
    }

    void release() {
        state.decrementAndGet();
    }

    void checkForLostLock(long result) {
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

    /** Returns the calls that have ended to their channels. librbd has one completion queue for all reactors. */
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
                dispatch(scratch, 0, count);
            }
        } finally {
            release();
        }
    }

    /** librbd reports each completion only once, so an exception must not skip the completions that follow. */
    private void dispatch(MemorySegment completions, int from, int count) {
        int next = from;
        try {
            while (next < count) {
                long completion = completions.getAtIndex(JAVA_LONG, next++);
                RbdCall call = Objects.requireNonNull(calls[(int) RbdAio.tag(completion)]);
                long result = RbdAio.result(completion);
                RbdAio.release(completion);
                verifierThreads().onEnded(call, result);
            }
        } finally {
            if (next < count) {
                dispatch(completions, next, count);
            }
        }
    }

    /** Has each channel complete its requests as in doubt, because the cluster does not answer. */
    synchronized void abandonCalls() {
        channels.forEach(RbdChannel::abandonSoon);
    }

    synchronized void add(RbdChannel channel, RbdCall[] channelCalls) throws IOException {
        if (closed) {
            throw new IOException("the image is closed");
        }
        @Nullable RbdCall[] table = calls;
        int first = 0;
        while (first < table.length && table[first] != null) {
            first += channelCalls.length;
        }
        table = Arrays.copyOf(table, Math.max(table.length, first + channelCalls.length));
        for (int i = 0; i < channelCalls.length; i++) {
            channelCalls[i].tag = first + i;
            table[first + i] = channelCalls[i];
        }
        calls = table;
        channels.add(channel);
    }

    /** {@code ended} is the channel's calls if librbd has none of them, and is otherwise empty. */
    synchronized void remove(RbdChannel channel, RbdCall[] ended) {
        @Nullable RbdCall[] table = calls.clone();
        Arrays.stream(ended).forEach(call -> table[call.tag] = null);
        calls = table;
        channels.remove(channel);
        closeIfUnused();
    }

    /** Called once librbd can no longer signal the eventfd. */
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
