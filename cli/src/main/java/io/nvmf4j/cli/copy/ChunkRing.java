package io.nvmf4j.cli.copy;

import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.CommandFailedException;
import io.nvmf4j.initiator.IoBuffer;
import java.io.Closeable;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.URI;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;

/**
 * A device, and a ring of buffers that each hold one chunk of the copy and have at most one I/O in flight. Chunks are
 * numbered from the start of the copy. The caller may touch a chunk's memory only after {@link #await}.
 */
final class ChunkRing implements Closeable {
    static final int DEPTH = 16;

    /** At this size, the two rings of a copy between devices take half of the usual memlock limit. */
    private static final int CHUNK_BYTES = 128 << 10;

    final BlockDevice device;
    final URI uri;
    final int blockSize;
    final int chunkBytes;

    /** The bytes from the copy's offset to the device's end. */
    final long roomBytes;

    private final long offsetBytes;
    private final IoBuffer buffer;
    private final List<CompletableFuture<Void>> pending =
            new ArrayList<>(Collections.nCopies(DEPTH, CompletableFuture.completedFuture(null)));

    /**
     * Takes ownership of the device, and closes it if the range is invalid. The length may be {@link Source#UNKNOWN}.
     */
    ChunkRing(BlockDevice device, URI uri, long offsetBytes, long lengthBytes) throws IOException {
        this.device = device;
        this.uri = uri;
        this.offsetBytes = offsetBytes;
        this.blockSize = device.geometry().blockSize();
        this.chunkBytes = Math.max(CHUNK_BYTES, blockSize);
        long sizeBytes = device.geometry().sizeBytes();
        this.roomBytes = sizeBytes - offsetBytes;
        try {
            if (offsetBytes % blockSize != 0) {
                throw new IllegalArgumentException("--offset " + offsetBytes
                        + " is not a multiple of the block size of " + uri + ", " + blockSize);
            }
            if (roomBytes < Math.max(lengthBytes, 0)) {
                throw new IllegalArgumentException(
                        "--offset and --length reach past the end of " + uri + ", which has " + sizeBytes + " bytes");
            }
            this.buffer = device.allocate((long) DEPTH * chunkBytes);
        } catch (IOException | RuntimeException e) {
            try (device) {
                throw e;
            }
        }
    }

    /** Waits for the last operation on this chunk's memory, and returns the memory. */
    MemorySegment await(long chunk) throws IOException {
        try {
            pending.get(slot(chunk)).join();
        } catch (CompletionException e) {
            throw e.getCause() instanceof IOException cause ? cause : new IOException(e.getCause());
        }
        return buffer.segment().asSlice(bufferOffset(chunk), chunkBytes);
    }

    /** Starts to read the chunk's first bytes, rounded up to whole blocks. */
    void read(long chunk, int lengthBytes) {
        pending.set(
                slot(chunk),
                device.readAsync(deviceOffset(chunk), buffer, bufferOffset(chunk), wholeBlocks(lengthBytes)));
    }

    /** Starts to write the chunk's first bytes, rounded up to whole blocks. */
    void write(long chunk, int lengthBytes) {
        pending.set(
                slot(chunk),
                device.writeAsync(deviceOffset(chunk), buffer, bufferOffset(chunk), wholeBlocks(lengthBytes)));
    }

    /** An unreadable block gives no sample and no error, because overwriting the block may repair it. */
    byte[] sample(long positionBytes) throws IOException {
        if (positionBytes >= offsetBytes + roomBytes) {
            return SameStorageCheck.NONE;
        }
        int within = (int) (positionBytes % blockSize);
        byte[] block = new byte[blockSize];
        try {
            device.read(positionBytes - within, block);
        } catch (CommandFailedException e) {
            return SameStorageCheck.NONE;
        }
        return Arrays.copyOfRange(block, within, within + SameStorageCheck.SAMPLE_BYTES);
    }

    long deviceOffset(long chunk) {
        return offsetBytes + chunk * chunkBytes;
    }

    /** Closing the device waits for its I/O and frees the buffer. */
    @Override
    public void close() throws IOException {
        device.close();
    }

    private long wholeBlocks(int lengthBytes) {
        return (long) Math.ceilDiv(lengthBytes, blockSize) * blockSize;
    }

    private long bufferOffset(long chunk) {
        return (long) slot(chunk) * chunkBytes;
    }

    private static int slot(long chunk) {
        return (int) (chunk % DEPTH);
    }
}
