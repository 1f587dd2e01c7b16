package io.nvmf4j.initiator;

import io.nvmf4j.initiator.internal.device.PolledQueue;
import java.io.Closeable;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.time.Duration;

/**
 * The fastest front: the caller's thread does the I/O itself, with no hand-off and no allocation. One thread uses it at
 * a time: a call while another thread is inside one, or in its handler, throws an {@link IllegalStateException} and
 * changes nothing. Any thread may close it.
 *
 * <p>Each {@code try} method returns false if the queue is full. Otherwise the operation is sent by the next
 * {@link #poll} or {@link #await}, and is reported exactly once, with its tag. A call on a closed queue throws an
 * {@link IllegalStateException}.
 *
 * <p>Offsets and lengths follow the rules of {@link BlockDevice}, and pending operations may take effect in any order. A
 * buffer's range is busy from a call that returns true until its report: leave that memory alone until then. A failure of
 * the I/O is never thrown, but reported as a status for {@link IoStatus}. Misuse is thrown, and then nothing is accepted:
 * an {@link IllegalArgumentException} for a bad range of the device or another device's buffer, an
 * {@link IndexOutOfBoundsException} for a range outside the buffer, and an {@link IllegalStateException} for a busy or
 * closed one.
 */
public sealed interface IoQueue extends Closeable permits PolledQueue {
    /** The most operations that may be pending. */
    int depth();

    /** How many operations were accepted and are not yet reported. */
    int pending();

    /** Fills {@code length} bytes of the buffer, from {@code bufferOffset} on. */
    boolean tryRead(long offset, IoBuffer buffer, long bufferOffset, int length, long tag);

    /** Stores {@code length} bytes of the buffer, from {@code bufferOffset} on. They are durable after a flush. */
    boolean tryWrite(long offset, IoBuffer buffer, long bufferOffset, int length, long tag);

    /** As {@link #tryWrite}, but the data is durable when success is reported. */
    boolean tryWriteDurably(long offset, IoBuffer buffer, long bufferOffset, int length, long tag);

    /**
     * As {@link BlockDevice#flush}. It does not cover writes that are still pending, so wait for their reports first.
     */
    boolean tryFlush(long tag);

    /** As {@link BlockDevice#discard}. */
    boolean tryDiscard(long offset, long length, long tag);

    /** As {@link BlockDevice#writeZeroes}. */
    boolean tryWriteZeroes(long offset, long length, long tag);

    /** Other data is reported as a status for which {@link IoStatus#isMismatch} holds. */
    boolean tryCompare(long offset, IoBuffer buffer, long bufferOffset, int length, long tag);

    /**
     * As {@link BlockDevice#compareAndWrite}, with a mismatch reported as for {@link #tryCompare}. The buffer holds
     * {@code length} expected bytes at its offset, and the replacement right after them.
     */
    boolean tryCompareAndWrite(long offset, IoBuffer buffer, long bufferOffset, int length, long tag);

    /** As {@link BlockDevice#copy}. */
    boolean tryCopy(long sourceOffset, long destinationOffset, long length, long tag);

    /**
     * As {@link BlockDevice#reserve}, with a refusal for another's sake shown by {@link
     * IoStatus#isReservationConflict}.
     */
    boolean tryReserve(ReservationCommand command, long tag);

    /** Puts a report for {@link ReservationReport#parse} in whole blocks of the buffer: 64 bytes, and 64 a registrant. */
    boolean tryReportReservations(IoBuffer buffer, long bufferOffset, int length, long tag);

    /**
     * Sends the batch, reports what has ended, and sends what the handler added. It never waits. If the handler throws,
     * the remaining reports are kept for the next call.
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
