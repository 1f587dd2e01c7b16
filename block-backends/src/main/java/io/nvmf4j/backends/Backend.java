package io.nvmf4j.backends;

import java.io.Closeable;
import java.io.IOException;
import java.lang.foreign.MemorySegment;

/**
 * The storage behind one namespace. Implement it to serve your own.
 *
 * <p>The target calls the I/O methods from several worker threads at once, and they may block. Offsets and lengths are
 * whole blocks within the size. An exception from such a method fails that one command, and is logged. Hosts are told
 * that the disk is full if an {@code IOException}'s message contains the system's text for that, such as "No space left
 * on device".
 *
 * <p>A segment is valid until the call returns, and any thread may use it until then. It may be native or on the heap.
 * It is never the network's memory, but a copy that later calls reuse. Keeping it cannot crash the JVM, but it then
 * shows the data of other commands for this backend, and writing to it corrupts them.
 */
public interface Backend extends Closeable {
    /** The size, in whole blocks. It must not block, and may only grow. */
    long sizeBytes();

    /** Measures the storage's present size in whole blocks, since others may have resized it. It changes nothing. */
    default long measureBytes() throws IOException {
        return sizeBytes();
    }

    /**
     * Raises {@link #sizeBytes} to the given size, and extends the storage if that is smaller. Hosts see the new size
     * once the subsystem is put again. I/O may run meanwhile.
     */
    default void grow(long sizeBytes) throws IOException {
        if (sizeBytes != sizeBytes()) {
            throw new IOException(
                    "this kind of storage cannot be resized from " + sizeBytes() + " to " + sizeBytes + " bytes");
        }
    }

    /** A power of two from 512 to 4096. It must not block, and never changes. */
    int blockSize();

    /**
     * Identifies this storage, and no other, for as long as its data exists. The namespace's UUID and NGUID are derived
     * from it unless they are configured, and hosts recognise their disk by those. So never use a path, which a new
     * disk can inherit.
     */
    String identity();

    /** Whether the target refuses all writes, and tells hosts so. It must not block. */
    default boolean readOnly() {
        return false;
    }

    /**
     * Whether a reservation that the target enforces would protect this storage. Return false if other targets write to
     * it too, since they would know nothing of the reservation.
     */
    default boolean supportsReservations() {
        return true;
    }

    /** Fills all of {@code into}, or throws. There are no short reads. */
    void read(long offsetBytes, MemorySegment into) throws IOException;

    /**
     * Stores all of {@code from}, and leaves the segment unchanged. Later reads see the data, but it need not be
     * durable before {@link #flush}. The target calls that after each write that must be durable.
     */
    void write(long offsetBytes, MemorySegment from) throws IOException;

    /** Makes durable every write that returned before this call began. Once data is lost, every call must fail. */
    void flush() throws IOException;

    /** A hint that the range is no longer needed. Afterwards each block reads as it did, or as zeroes. */
    default void discard(long offsetBytes, long lengthBytes) throws IOException {}

    /** Makes the range read as zeroes. By default it writes them. */
    default void writeZeroes(long offsetBytes, long lengthBytes) throws IOException {
        MemorySegment zeroes = MemorySegment.ofArray(new byte[(int) Math.min(lengthBytes, 1 << 17)]);
        for (long done = 0; done < lengthBytes; done += zeroes.byteSize()) {
            write(offsetBytes + done, zeroes.asSlice(0, Math.min(zeroes.byteSize(), lengthBytes - done)));
        }
    }

    /** Called once, when no I/O is running. */
    @Override
    default void close() throws IOException {}
}
