package io.nvmf4j.initiator;

import io.nvmf4j.initiator.internal.device.AbstractDevice;
import io.nvmf4j.initiator.internal.device.InitiatorRuntime;
import io.nvmf4j.initiator.internal.device.MemoryDevice;
import java.io.Closeable;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.channels.SeekableByteChannel;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/**
 * One NVMe namespace, as a disk. Thread-safe, and made to be shared by many virtual threads.
 *
 * <p>Offsets and lengths are bytes, in whole blocks within the device; anything else throws an
 * {@link IllegalArgumentException}. There are no short transfers: large ones are split and pipelined. Operations that
 * are pending at the same time may take effect in any order. Failures are {@link NvmeException}s, and a call on a closed
 * device fails with a {@link java.nio.channels.ClosedChannelException}.
 *
 * <p>A call ends only when its memory is the caller's again. So an interrupt ends a call that is waiting for a path or
 * for room, with an {@link java.io.InterruptedIOException}, but not one that a target is working on. Futures cannot be
 * cancelled, and complete on virtual threads, where their dependent stages may block.
 *
 * <p>Each {@code Async} method does what its blocking namesake does, but returns at once. Its range of the buffer is busy
 * until the operation has ended: leave that memory alone until then. Misuse is thrown by the call itself: an
 * {@link IllegalArgumentException} also for another device's buffer, an {@link IndexOutOfBoundsException} for a range
 * outside the buffer, and an {@link IllegalStateException} for a busy or closed one. Every {@code IOException} comes through
 * the future.
 */
public sealed interface BlockDevice extends Closeable permits AbstractDevice {
    /**
     * Connects to {@code nvme+rdma://HOST[:PORT]/NQN[?nsid=N]}, or the same with {@code nvme+tcp}, and returns once I/O
     * can begin. The caller closes the device.
     *
     * @throws IllegalArgumentException if the address is malformed
     * @throws ConnectFailedException if the target cannot be reached, refuses, or does not answer in time
     * @throws java.io.InterruptedIOException if the thread is interrupted; a connection that still succeeds is closed
     */
    static BlockDevice open(URI uri) throws IOException {
        return open(uri, Options.defaults());
    }

    /** As {@link #open(URI)}, with these options. */
    static BlockDevice open(URI uri, Options options) throws IOException {
        return InitiatorRuntime.system().open(uri, options);
    }

    /** Connects to an address in any form that {@link Addresses#parse} takes. */
    static BlockDevice open(String address) throws IOException {
        return open(Addresses.parse(address));
    }

    /** As {@link #open(String)}, with these options. */
    static BlockDevice open(String address, Options options) throws IOException {
        return open(Addresses.parse(address), options);
    }

    /** A zeroed device on the heap, for tests. It keeps the same contract, needs no network and runs on any system. */
    static BlockDevice inMemory(long sizeBytes, int blockSize) {
        return new MemoryDevice(sizeBytes, blockSize);
    }

    /** The device's shape as of now. The size changes when the namespace is resized. */
    Geometry geometry();

    /** The state of each path, in the order in which they were given. */
    List<PathStatus> paths();

    /** Tells the listener of changes from now on, as {@link DeviceListener} describes. */
    void addListener(DeviceListener listener);

    void removeListener(DeviceListener listener);

    /** Fills the segment. Any memory will do; it is copied unless it is an {@link IoBuffer}'s. */
    void read(long offset, MemorySegment into) throws IOException;

    void read(long offset, byte[] into) throws IOException;

    /** Fills the buffer from its position to its limit, and advances it. */
    void read(long offset, ByteBuffer into) throws IOException;

    /** Stores the segment. Later reads see it, but it may be lost in a crash until a {@link #flush}. */
    void write(long offset, MemorySegment from) throws IOException;

    void write(long offset, byte[] from) throws IOException;

    /** Stores the buffer from its position to its limit, and advances it. */
    void write(long offset, ByteBuffer from) throws IOException;

    /** Writes with Force Unit Access: the data is durable when the call returns. */
    void writeDurably(long offset, MemorySegment from) throws IOException;

    void writeDurably(long offset, byte[] from) throws IOException;

    void writeDurably(long offset, ByteBuffer from) throws IOException;

    /**
     * Makes durable every write that completed before this call began, on any front.
     *
     * @throws CacheLostException if some of those writes may be gone, and from then on until {@link
     *     #acknowledgeCacheLoss}
     */
    void flush() throws IOException;

    /**
     * Lets flushes succeed again after a lost cache. Call it once every thread that wrote knows of the loss, and then
     * write again whatever no successful flush has covered. Flushes that were called earlier still fail.
     *
     * <p>It covers the losses that a flush has reported, or else those that a {@link DeviceListener} has heard of. So a
     * further loss fails flushes again, and a call without a known loss does nothing. It never blocks.
     */
    void acknowledgeCacheLoss();

    /** Tells the target that the range is no longer needed. What it reads as afterwards is up to the target. */
    void discard(long offset, long length) throws IOException;

    /** Makes the range read as zeroes, by writing them if the target has no faster way. */
    void writeZeroes(long offset, long length) throws IOException;

    /** Whether the range holds this data. A long one is compared in pieces, so not at one moment. */
    boolean compare(long offset, MemorySegment expected) throws IOException;

    boolean compare(long offset, byte[] expected) throws IOException;

    /**
     * Writes the replacement if the range holds the expected data, with no write of any host in between, and returns
     * whether it did. Both have one length, of at most {@link Geometry#maxCompareAndWriteBytes}. Like a write, it is
     * durable after a {@link #flush}.
     *
     * @throws ConnectionLostException with {@code mayHaveWritten()} if the answer was lost. It is never sent twice, so
     *     read the range to learn what happened.
     */
    boolean compareAndWrite(long offset, MemorySegment expected, MemorySegment replacement) throws IOException;

    boolean compareAndWrite(long offset, byte[] expected, byte[] replacement) throws IOException;

    /** Has the target copy a range to another that does not overlap it. It is durable after a {@link #flush}. */
    void copy(long sourceOffset, long destinationOffset, long length) throws IOException;

    /**
     * Changes the namespace's reservation or registrations, on behalf of this host's {@link Options#hostId}. They outlive
     * this device. A refusal for another's sake shows as {@link NvmeException#isReservationConflict}.
     *
     * @throws ConnectionLostException with {@code mayHaveWritten()} if the answer was lost. It is never sent twice, so
     *     look at {@link #reservations} to learn what happened.
     */
    void reserve(ReservationCommand command) throws IOException;

    /** Asks who is registered, and who holds the reservation. */
    ReservationReport reservations() throws IOException;

    /**
     * Allocates zeroed memory that this device transfers without a copy. It is slow, so keep buffers for long. The
     * caller closes the buffer, or else {@link #close} does.
     *
     * @throws IllegalArgumentException unless the size is from 1 byte to 512 GiB
     * @throws IOException if the memory cannot be had or registered
     */
    IoBuffer allocate(long sizeBytes) throws IOException;

    /** Fills the whole buffer. */
    CompletableFuture<Void> readAsync(long offset, IoBuffer into);

    /** Fills {@code length} bytes of the buffer, from {@code bufferOffset} on. */
    CompletableFuture<Void> readAsync(long offset, IoBuffer into, long bufferOffset, long length);

    /** Stores the whole buffer. It is durable after a {@link #flush}. */
    CompletableFuture<Void> writeAsync(long offset, IoBuffer from);

    /** Stores {@code length} bytes of the buffer, from {@code bufferOffset} on. */
    CompletableFuture<Void> writeAsync(long offset, IoBuffer from, long bufferOffset, long length);

    /** Stores the whole buffer, which is durable when the future succeeds. */
    CompletableFuture<Void> writeDurablyAsync(long offset, IoBuffer from);

    /** The same for {@code length} bytes of the buffer, from {@code bufferOffset} on. */
    CompletableFuture<Void> writeDurablyAsync(long offset, IoBuffer from, long bufferOffset, long length);

    /** As {@link #flush}. It does not cover writes that are still pending, so wait for their futures first. */
    CompletableFuture<Void> flushAsync();

    CompletableFuture<Void> discardAsync(long offset, long length);

    CompletableFuture<Void> writeZeroesAsync(long offset, long length);

    /** Completes with whether the range holds the buffer's data. A mismatch is no failure. */
    CompletableFuture<Boolean> compareAsync(long offset, IoBuffer expected, long bufferOffset, long length);

    /** The buffer holds {@code length} expected bytes at its offset, and the replacement right after them. */
    CompletableFuture<Boolean> compareAndWriteAsync(long offset, IoBuffer buffer, long bufferOffset, long length);

    CompletableFuture<Void> copyAsync(long sourceOffset, long destinationOffset, long length);

    CompletableFuture<Void> reserveAsync(ReservationCommand command);

    CompletableFuture<ReservationReport> reservationsAsync();

    /**
     * Opens a polled queue for up to {@code depth} pending operations, with a connection of its own on each path. The
     * caller closes the queue, or else {@link #close} does.
     *
     * @throws IllegalArgumentException unless the depth is from 1 to 65536
     * @throws IOException if the queue cannot connect, or the target grants no more: see {@link
     *     Options.Builder#polledQueues}
     */
    IoQueue openQueue(int depth) throws IOException;

    /**
     * A thread-safe view with its own position. It reads any range, and writes whole blocks only. Closing it leaves the
     * device open.
     */
    SeekableByteChannel asChannel();

    /**
     * Waits for pending I/O, flushes what is unflushed, disconnects, and closes the device's queues and buffers. The
     * device is closed even if the flush fails.
     *
     * @throws CacheLostException if writes may be gone, and that was not {@linkplain #acknowledgeCacheLoss acknowledged}
     */
    @Override
    void close() throws IOException;
}
