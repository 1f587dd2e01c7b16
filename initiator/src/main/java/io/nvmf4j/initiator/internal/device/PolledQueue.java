package io.nvmf4j.initiator.internal.device;

import io.nvmf4j.core.collect.IntStack;
import io.nvmf4j.initiator.CompletionHandler;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.IoQueue;
import io.nvmf4j.initiator.ReservationCommand;
import io.nvmf4j.initiator.internal.model.DeviceGeometry;
import io.nvmf4j.initiator.internal.model.EncodedReservationCommand;
import io.nvmf4j.initiator.internal.model.IoType;
import io.nvmf4j.initiator.internal.model.Outcome;
import io.nvmf4j.proto.nvm.ReservationRequest;
import java.io.InterruptedIOException;
import java.time.Duration;
import java.util.Arrays;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * The polled API. It has two sides, joined by two rings of indexes. The user's side checks calls and runs the handler,
 * and touches only the heap. The I/O side belongs to whoever holds {@link #lock}, which is usually the user's thread,
 * once for each batch. So another thread can reconnect or close a queue whose user is busy elsewhere.
 */
public abstract sealed class PolledQueue implements IoQueue permits MemoryDevice.Queue, RemoteQueue {
    /** Guards the I/O side. Closing the queue ends by taking it for good. */
    final ReactorLock lock = new ReactorLock();

    private final AbstractDevice device;
    private final Entry[] entries;
    private final IntStack free;
    private final int[] accepted;
    private final int[] ended;
    private final int ringMask;
    private final AtomicInteger acceptedTail = new AtomicInteger();

    /** The id of the thread on the user's side, or 0. Two threads at once would miscount the busy ranges. */
    private final AtomicLong user = new AtomicLong();

    private final AtomicBoolean closed = new AtomicBoolean();
    private volatile boolean drained;

    // The user's side.
    private int endedHead;
    private int endedLimit;

    // The I/O side.
    private int acceptedHead;
    private int endedTail;

    PolledQueue(AbstractDevice device, int depth) {
        this.device = device;
        this.entries = new Entry[depth];
        this.free = IntStack.ofIndexes(depth);
        this.ringMask = Integer.highestOneBit(2 * depth - 1) - 1;
        this.accepted = new int[ringMask + 1];
        this.ended = new int[ringMask + 1];
        Arrays.setAll(entries, Entry::new);
    }

    /** Begins a request. This method, {@link #send} and {@link #receive} are called with the lock held. */
    abstract void start(ApiRequest request);

    /** Sends the requests that were begun. */
    abstract void send();

    /** Processes the completions that have arrived. */
    abstract void receive();

    /** Spins or sleeps for at most {@code maxNanos}, or until there may be results. {@code first} begins a wait. */
    abstract void idle(boolean first, long nowNanos, long maxNanos);

    /** The time of the last {@link #receive}, or later. */
    abstract long polledNanos();

    @Override
    public final int depth() {
        return entries.length;
    }

    @Override
    public final int pending() {
        return drained ? 0 : entries.length - free.size();
    }

    @Override
    public final boolean tryRead(long offset, IoBuffer buffer, long bufferOffset, int length, long tag) {
        return tryTransfer(IoType.READ, offset, buffer, bufferOffset, length, tag);
    }

    @Override
    public final boolean tryWrite(long offset, IoBuffer buffer, long bufferOffset, int length, long tag) {
        return tryTransfer(IoType.WRITE, offset, buffer, bufferOffset, length, tag);
    }

    @Override
    public final boolean tryWriteDurably(long offset, IoBuffer buffer, long bufferOffset, int length, long tag) {
        return tryTransfer(IoType.WRITE_DURABLY, offset, buffer, bufferOffset, length, tag);
    }

    @Override
    public final boolean tryFlush(long tag) {
        return tryWithoutData(IoType.FLUSH, 0, 0, tag);
    }

    @Override
    public final boolean tryDiscard(long offset, long length, long tag) {
        return tryWithoutData(IoType.DISCARD, offset, length, tag);
    }

    @Override
    public final boolean tryWriteZeroes(long offset, long length, long tag) {
        return tryWithoutData(IoType.WRITE_ZEROES, offset, length, tag);
    }

    @Override
    public final boolean tryCompare(long offset, IoBuffer buffer, long bufferOffset, int length, long tag) {
        return tryTransfer(IoType.COMPARE, offset, buffer, bufferOffset, length, tag);
    }

    @Override
    public final boolean tryCompareAndWrite(long offset, IoBuffer buffer, long bufferOffset, int length, long tag) {
        openGeometry().checkCompareAndWrite(offset, length);
        return tryWithData(IoType.COMPARE_AND_WRITE, offset, buffer, bufferOffset, 2 * length, tag);
    }

    @Override
    public final boolean tryCopy(long sourceOffset, long destinationOffset, long length, long tag) {
        openGeometry().checkCopy(sourceOffset, destinationOffset, length);
        return tryAccept(IoType.COPY, destinationOffset, length, null, sourceOffset, null, tag);
    }

    @Override
    public final boolean tryReserve(ReservationCommand command, long tag) {
        requireOpen();
        return tryAccept(IoType.RESERVE, 0, 0, null, 0, ((EncodedReservationCommand) command).request(), tag);
    }

    @Override
    public final boolean tryReportReservations(IoBuffer buffer, long bufferOffset, int length, long tag) {
        int blockSize = openGeometry().blockSize();
        if (length <= 0 || length % blockSize != 0) {
            throw new IllegalArgumentException(
                    "the room for a report must be a multiple of the block size, " + blockSize + ", not " + length);
        }
        return tryWithData(IoType.REPORT_RESERVATIONS, 0, buffer, bufferOffset, length, tag);
    }

    @Override
    public final int poll(CompletionHandler handler) {
        boolean entered = enter();
        try {
            requireOpen();
            runIo(true);
            int count = 0;
            for (; endedHead != endedLimit && !closed.get(); count++) {
                Entry entry = entries[ended[endedHead++ & ringMask]];
                if (entry.busy != null) {
                    entry.busy.release(entry);
                }
                free.push(entry.index);
                handler.onComplete(entry.tag, entry.outcome);
            }
            if (count > 0 && acceptedHead != acceptedTail.getPlain()) {
                runIo(false);
            }
            return count;
        } finally {
            leave(entered);
        }
    }

    @Override
    public final int await(CompletionHandler handler, Duration timeout) throws InterruptedIOException {
        boolean entered = enter();
        try {
            int count = poll(handler);
            if (count > 0 || pending() == 0) {
                return count;
            }
            long timeoutNanos = TimeUnit.NANOSECONDS.convert(timeout);
            long startNanos = polledNanos();
            long nowNanos = startNanos;
            for (boolean first = true; count == 0 && nowNanos - startNanos < timeoutNanos; first = false) {
                if (Thread.currentThread().isInterrupted()) {
                    throw new InterruptedIOException(
                            "interrupted while waiting; the queue's operations are still pending");
                }
                idle(first, nowNanos, timeoutNanos - (nowNanos - startNanos));
                count = poll(handler);
                nowNanos = polledNanos();
            }
            return count;
        } finally {
            leave(entered);
        }
    }

    /** Begins the accepted requests, if any. Taking the lock was the fence that {@link DeviceBuffer#markBusy} needs. */
    final boolean startAccepted() {
        int tail = acceptedTail.getAcquire();
        if (acceptedHead == tail) {
            return false;
        }
        while (tail - acceptedHead > 0) {
            Entry entry = entries[accepted[acceptedHead++ & ringMask]];
            if (entry.busy != null && entry.busy.buffer.isClosed()) {
                entry.outcome = Outcome.BUFFER_CLOSED;
                entry.finished();
            } else {
                start(entry);
            }
        }
        return true;
    }

    /** Whether the I/O side has results that the user's side has not yet seen. */
    final boolean hasUnseenResults() {
        return endedTail != endedLimit;
    }

    /** Makes further calls by the user throw. Returns true for the first caller. */
    final boolean markClosed() {
        return closed.compareAndSet(false, true);
    }

    final boolean isClosed() {
        return closed.get();
    }

    /** Declares that the closed queue will touch no buffer again. */
    final void markDrained() {
        drained = true;
    }

    final boolean isDrained() {
        return drained;
    }

    /** Does nothing once the queue is closed. Until then, other threads hold the lock only for a moment. */
    private void runIo(boolean receive) {
        while (!lock.tryLock()) {
            if (closed.get()) {
                return;
            }
            Thread.yield();
        }
        try {
            if (closed.get()) {
                return;
            }
            if (startAccepted()) {
                send();
            }
            if (receive) {
                receive();
                endedLimit = endedTail;
            }
        } finally {
            lock.unlock();
        }
    }

    private boolean tryTransfer(IoType type, long offset, IoBuffer memory, long bufferOffset, int length, long tag) {
        openGeometry().check(offset, length);
        return tryWithData(type, offset, memory, bufferOffset, length, tag);
    }

    private boolean tryWithData(IoType type, long offset, IoBuffer memory, long bufferOffset, int length, long tag) {
        DeviceBuffer buffer = device.checkBuffer(memory, bufferOffset, length);
        return tryAccept(type, offset, length, buffer, bufferOffset, null, tag);
    }

    private boolean tryWithoutData(IoType type, long offset, long length, long tag) {
        openGeometry().check(offset, length);
        return tryAccept(type, offset, length, null, 0, null, tag);
    }

    /** {@code dataOffset} says where the data is: in the buffer if there is one, and on the device for a copy. */
    private boolean tryAccept(
            IoType type,
            long offset,
            long length,
            @Nullable DeviceBuffer buffer,
            long dataOffset,
            @Nullable ReservationRequest reservation,
            long tag) {
        boolean entered = enter();
        try {
            if (free.isEmpty()) {
                return false;
            }
            Entry entry = entries[free.peek()];
            if (buffer != null) {
                entry.use(buffer.markBusy(this, type, dataOffset, length), dataOffset);
            } else {
                entry.busy = null;
                entry.sourceOffsetBytes = dataOffset;
                entry.reservation = reservation;
                if (type == IoType.FLUSH) {
                    device.beginFlush(entry);
                }
            }
            entry.describe(type, offset, length);
            entry.tag = tag;
            int tail = acceptedTail.getPlain();
            accepted[tail & ringMask] = free.pop();
            acceptedTail.setRelease(tail + 1);
            return true;
        } finally {
            leave(entered);
        }
    }

    private DeviceGeometry openGeometry() {
        requireOpen();
        return device.geometry();
    }

    /** Enters the user's side, or throws. Returns false if this thread is already there, as in a handler. */
    private boolean enter() {
        long thread = Thread.currentThread().threadId();
        if (user.getPlain() == thread) {
            return false;
        }
        if (!user.compareAndSet(0, thread)) {
            throw new IllegalStateException("two threads used the queue at once: give each thread its own");
        }
        return true;
    }

    private void leave(boolean entered) {
        if (entered) {
            user.setRelease(0);
        }
    }

    private void requireOpen() {
        if (closed.get()) {
            throw new IllegalStateException("the queue is closed");
        }
    }

    private final class Entry extends ApiRequest {
        final int index;
        long tag;

        Entry(int index) {
            this.index = index;
        }

        @Override
        public void finished() {
            ended[endedTail++ & ringMask] = index;
        }
    }
}
