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
 * A device and a ring of chunks of its memory, each with at most one operation in flight. Chunks are numbered from the
 * start of the copy. One thread uses it, and touches a chunk only after waiting for it.
 */
final class Pipeline implements Closeable {
    static final int DEPTH = 16;

    /** Two rings, for a copy between devices, then take half of the usual memlock limit. */
    private static final int CHUNK_BYTES = 128 << 10;

    final BlockDevice device;
    final int blockSize;
    final int chunkBytes;

    /** The bytes from the copy's offset to the device's end. */
    final long roomBytes;

    private final long offsetBytes;
    private final IoBuffer buffer;
    private final List<CompletableFuture<Void>> pending =
            new ArrayList<>(Collections.nCopies(DEPTH, CompletableFuture.completedFuture(null)));

    /** Takes the device, and closes it if the range is wrong. The length may be {@link Source#UNKNOWN}. */
    Pipeline(BlockDevice device, URI uri, long offsetBytes, long lengthBytes) throws IOException {
        this.device = device;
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

    /** Reads the blocks that hold the chunk's first bytes. */
    void read(long chunk, int lengthBytes) {
        pending.set(
                slot(chunk),
                device.readAsync(deviceOffset(chunk), buffer, bufferOffset(chunk), wholeBlocks(lengthBytes)));
    }

    /** Writes the blocks that hold the chunk's first bytes. */
    void write(long chunk, int lengthBytes) {
        pending.set(
                slot(chunk),
                device.writeAsync(deviceOffset(chunk), buffer, bufferOffset(chunk), wholeBlocks(lengthBytes)));
    }

    /** A block that cannot be read gives no sample, since writing it may be just what mends it. */
    byte[] sample(long positionBytes) throws IOException {
        if (positionBytes >= offsetBytes + roomBytes) {
            return Overlap.NONE;
        }
        int within = (int) (positionBytes % blockSize);
        byte[] block = new byte[blockSize];
        try {
            device.read(positionBytes - within, block);
        } catch (CommandFailedException e) {
            return Overlap.NONE;
        }
        return Arrays.copyOfRange(block, within, within + Overlap.SAMPLE_BYTES);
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
