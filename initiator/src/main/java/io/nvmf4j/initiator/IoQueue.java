package io.nvmf4j.initiator;

import io.nvmf4j.initiator.internal.device.PolledQueue;
import java.io.Closeable;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.time.Duration;

/**
 * The polled API, which is the fastest: the caller's thread does the I/O itself, with no hand-off and no allocation.
 * One thread uses a queue at a time. A call while another thread is in a call or in its handler throws an {@link
 * IllegalStateException}, and changes nothing. Any thread may close the queue.
 *
 * <p>Each {@code try} method returns false if the queue is full. Otherwise the operation is sent by the next {@link
 * #poll} or {@link #await}, and is reported exactly once, with its tag. A call on a closed queue throws an {@link
 * IllegalStateException}.
 *
 * <p>Offsets and lengths follow the rules of {@link BlockDevice}, and pending operations may take effect in any order.
 * A buffer's range is busy from a call that returns true until the operation is reported: leave that memory alone until
 * then. A failed I/O is never thrown, but reported with a status that {@link IoStatus} explains. Misuse throws the same
 * exceptions as in {@link BlockDevice}'s {@code Async} methods, and the operation is then not accepted.
 */
public sealed interface IoQueue extends Closeable permits PolledQueue {
    /** The most operations that may be pending. */
    int depth();

    /** How many operations were accepted and are not yet reported. */
    int pending();

    /** Reads {@code length} bytes into the buffer, from {@code bufferOffset} on. */
    boolean tryRead(long offset, IoBuffer buffer, long bufferOffset, int length, long tag);

    /** Writes {@code length} bytes of the buffer, from {@code bufferOffset} on. They are durable after a flush. */
    boolean tryWrite(long offset, IoBuffer buffer, long bufferOffset, int length, long tag);

    /** As {@link #tryWrite}, but the data is durable when success is reported. */
    boolean tryWriteDurably(long offset, IoBuffer buffer, long bufferOffset, int length, long tag);

    /** As {@link BlockDevice#flush}. It does not cover writes that are still pending, so wait for those first. */
    boolean tryFlush(long tag);

    /** As {@link BlockDevice#discard}. */
    boolean tryDiscard(long offset, long length, long tag);

    /** As {@link BlockDevice#writeZeroes}. */
    boolean tryWriteZeroes(long offset, long length, long tag);

    /** As {@link BlockDevice#compare}. If the data differs, {@link IoStatus#isMismatch} is true of the status. */
    boolean tryCompare(long offset, IoBuffer buffer, long bufferOffset, int length, long tag);

    /**
     * As {@link BlockDevice#compareAndWrite}, with a mismatch reported as for {@link #tryCompare}. The buffer holds
     * {@code length} expected bytes at its offset, and the replacement right after them.
     */
    boolean tryCompareAndWrite(long offset, IoBuffer buffer, long bufferOffset, int length, long tag);

    /** As {@link BlockDevice#copy}. */
    boolean tryCopy(long sourceOffset, long destinationOffset, long length, long tag);

    /** As {@link BlockDevice#reserve}. {@link IoStatus#isReservationConflict} recognizes a conflict. */
    boolean tryReserve(ReservationCommand command, long tag);

    /**
     * Reads a report for {@link ReservationReport#parse} into the buffer. The length must be whole blocks. A report
     * takes 64 bytes, and 64 more for each registrant.
     */
    boolean tryReportReservations(IoBuffer buffer, long bufferOffset, int length, long tag);

    /**
     * Sends the accepted operations, reports those that have ended, and sends those that the handler added. It never
     * waits. If the handler throws, the remaining reports are kept for the next call.
     *
     * @return how many operations were reported
     */
    int poll(CompletionHandler handler);

    /**
     * Polls until something is reported. It spins briefly, and then sleeps.
     *
     * @return how many operations were reported: 0 after the timeout, or at once if none is pending
     * @throws InterruptedIOException if the thread is interrupted; the operations stay pending
     */
    int await(CompletionHandler handler, Duration timeout) throws InterruptedIOException;

    /** Waits for pending operations, drops their results, and disconnects. It does not flush. */
    @Override
    void close() throws IOException;
}
