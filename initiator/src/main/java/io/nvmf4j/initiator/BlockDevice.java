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
 * One NVMe namespace, as a disk. It is thread-safe, and made to be shared by many virtual threads. It has three APIs,
 * which may be mixed: blocking methods, {@code Async} methods that return futures, and {@linkplain #openQueue polled
 * queues}.
 *
 * <p>Offsets and lengths are in bytes, and must be whole blocks within the device. Anything else throws an {@link
 * IllegalArgumentException}. There are no short transfers: large ones are split and pipelined. Operations that are
 * pending at the same time may take effect in any order. Failures are {@link NvmeException}s, and a call on a closed
 * device fails with a {@link java.nio.channels.ClosedChannelException}.
 *
 * <p>A call ends only when the target can no longer touch the caller's memory. So an interrupt ends a call that is
 * waiting for a path or for room, with an {@link java.io.InterruptedIOException}, but not a call that a target is
 * working on. Futures cannot be cancelled. They complete on virtual threads, where their dependent stages may block.
 *
 * <p>Each {@code Async} method does the same as the blocking method of that name, but returns at once. Its range of the
 * buffer is busy until the operation has ended: leave that memory alone until then. Every {@code IOException} comes
 * through the future, but the call itself throws for misuse: an {@link IllegalArgumentException} for a bad range of the
 * device or another device's buffer, an {@link IndexOutOfBoundsException} for a range outside the buffer, and an {@link
 * IllegalStateException} for a busy or closed buffer.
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

    /** The device's current size, block size and limits. The size changes when the namespace is resized. */
    Geometry geometry();

    /** The state of each path, in the order in which they were given. */
    List<PathStatus> paths();

    /** Adds a listener, which is told of changes from now on. */
    void addListener(DeviceListener listener);

    void removeListener(DeviceListener listener);

    /** Reads enough to fill the segment. Any memory will do, but only an {@link IoBuffer}'s avoids a copy. */
    void read(long offset, MemorySegment into) throws IOException;

    void read(long offset, byte[] into) throws IOException;

    /** Reads into the buffer from its position to its limit, and advances its position. */
    void read(long offset, ByteBuffer into) throws IOException;

    /** Writes the segment. Later reads see the data, but a crash may lose it until a {@link #flush}. */
    void write(long offset, MemorySegment from) throws IOException;

    void write(long offset, byte[] from) throws IOException;

    /** Writes the buffer from its position to its limit, and advances its position. */
    void write(long offset, ByteBuffer from) throws IOException;

    /** Writes with Force Unit Access: the data is durable when the call returns. */
    void writeDurably(long offset, MemorySegment from) throws IOException;

    void writeDurably(long offset, byte[] from) throws IOException;

    void writeDurably(long offset, ByteBuffer from) throws IOException;

    /**
     * Makes durable every write that completed before this call began, through any of the three APIs.
     *
     * @throws CacheLostException if some of those writes may be lost. Every later flush throws it too, until {@link
     *     #acknowledgeCacheLoss}.
     */
    void flush() throws IOException;

    /**
     * Lets flushes succeed again after a lost cache. Call it once every thread that wrote knows of the loss. Then
     * repeat the writes that no successful flush has covered. Flushes that were called before this method still fail.
     *
     * <p>It acknowledges the losses that a flush has reported or, if there are none, those that a {@link
     * DeviceListener} was told of. So a further loss makes flushes fail again, and a call without a known loss does
     * nothing. It never blocks.
     */
    void acknowledgeCacheLoss();

    /** Tells the target that the range is no longer needed. The target decides what later reads of it return. */
    void discard(long offset, long length) throws IOException;

    /** Makes the range read as zeroes, by writing them if the target has no faster way. */
    void writeZeroes(long offset, long length) throws IOException;

    /** Whether the range holds this data. A long range is compared in pieces, so the comparison is not atomic. */
    boolean compare(long offset, MemorySegment expected) throws IOException;

    boolean compare(long offset, byte[] expected) throws IOException;

    /**
     * Atomically writes the replacement if the range holds the expected data, and returns whether it did. No write of
     * any host comes in between. Both must have the same length, at most {@link Geometry#maxCompareAndWriteBytes}. Like
     * a write, the change is durable after a {@link #flush}.
     *
     * @throws ConnectionLostException with {@code mayHaveWritten()} if the response was lost. The command is never sent
     *     twice, so read the range to learn what happened.
     */
    boolean compareAndWrite(long offset, MemorySegment expected, MemorySegment replacement) throws IOException;

    boolean compareAndWrite(long offset, byte[] expected, byte[] replacement) throws IOException;

    /** Has the target copy a range to another that does not overlap it. The copy is durable after a {@link #flush}. */
    void copy(long sourceOffset, long destinationOffset, long length) throws IOException;

    /**
     * Changes the namespace's reservation or registrations for this host's {@link Options#hostId}. They remain after
     * this device is closed. If a reservation or a wrong key prevents the change, {@link
     * NvmeException#isReservationConflict} is true of the exception.
     *
     * @throws ConnectionLostException with {@code mayHaveWritten()} if the response was lost. The command is never sent
     *     twice, so call {@link #reservations} to learn what happened.
     */
    void reserve(ReservationCommand command) throws IOException;

    /** Asks who is registered, and who holds the reservation. */
    ReservationReport reservations() throws IOException;

    /**
     * Allocates zeroed memory that this device transfers without a copy. Allocating is slow, so reuse buffers. The
     * caller closes the buffer, or else {@link #close} does.
     *
     * @throws IllegalArgumentException unless the size is from 1 byte to 512 GiB
     * @throws IOException if the memory cannot be allocated or registered
     */
    IoBuffer allocate(long sizeBytes) throws IOException;

    /** Reads enough to fill the whole buffer. */
    CompletableFuture<Void> readAsync(long offset, IoBuffer into);

    /** Reads {@code length} bytes into the buffer, from {@code bufferOffset} on. */
    CompletableFuture<Void> readAsync(long offset, IoBuffer into, long bufferOffset, long length);

    /** Writes the whole buffer. The data is durable after a {@link #flush}. */
    CompletableFuture<Void> writeAsync(long offset, IoBuffer from);

    /** Writes {@code length} bytes of the buffer, from {@code bufferOffset} on. */
    CompletableFuture<Void> writeAsync(long offset, IoBuffer from, long bufferOffset, long length);

    /** Writes the whole buffer. The data is durable when the future succeeds. */
    CompletableFuture<Void> writeDurablyAsync(long offset, IoBuffer from);

    /** Durably writes {@code length} bytes of the buffer, from {@code bufferOffset} on. */
    CompletableFuture<Void> writeDurablyAsync(long offset, IoBuffer from, long bufferOffset, long length);

    /** As {@link #flush}. It does not cover writes that are still pending, so wait for their futures first. */
    CompletableFuture<Void> flushAsync();

    CompletableFuture<Void> discardAsync(long offset, long length);

    CompletableFuture<Void> writeZeroesAsync(long offset, long length);

    /** Completes with whether the range holds the buffer's data. A mismatch does not fail the future. */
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
     * A thread-safe view of the device with its own position. It reads any range, but writes only whole blocks. Closing
     * it leaves the device open.
     */
    SeekableByteChannel asChannel();

    /**
     * Waits for pending I/O, flushes any unflushed writes, disconnects, and closes the device's queues and buffers. The
     * device is closed even if the flush fails.
     *
     * @throws CacheLostException if writes may be lost, and that was not {@linkplain #acknowledgeCacheLoss
     *     acknowledged}
     */
    @Override
    void close() throws IOException;
}
