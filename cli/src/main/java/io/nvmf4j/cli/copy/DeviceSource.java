package io.nvmf4j.cli.copy;

import io.nvmf4j.initiator.BlockDevice;
import java.io.IOException;
import java.net.URI;
import java.nio.ByteBuffer;

/** Reads a range of a device, several chunks ahead of the copy. It owns the device. */
final class DeviceSource implements Source {
    private final ChunkRing ring;
    private final long sizeBytes;
    private final long chunkCount;
    private long started;
    private long delivered;

    /** An {@link #UNKNOWN} length reads to the device's end. */
    DeviceSource(BlockDevice device, URI uri, long offsetBytes, long lengthBytes) throws IOException {
        this.ring = new ChunkRing(device, uri, offsetBytes, lengthBytes);
        this.sizeBytes = lengthBytes == UNKNOWN ? ring.roomBytes : lengthBytes;
        this.chunkCount = Math.ceilDiv(sizeBytes, ring.chunkBytes);
    }

    @Override
    public long sizeBytes() {
        return sizeBytes;
    }

    @Override
    public byte[] sample(long positionBytes) throws IOException {
        return ring.sample(positionBytes);
    }

    @Override
    public ByteBuffer next() throws IOException {
        for (; started < Math.min(chunkCount, delivered + ChunkRing.DEPTH); started++) {
            ring.read(started, lengthOf(started));
        }
        if (delivered == chunkCount) {
            return ByteBuffer.allocate(0);
        }
        long chunk = delivered++;
        return ring.await(chunk).asSlice(0, lengthOf(chunk)).asByteBuffer();
    }

    @Override
    public void close() throws IOException {
        ring.close();
    }

    @Override
    public String toString() {
        return ring.uri.toString();
    }

    private int lengthOf(long chunk) {
        return (int) Math.min(ring.chunkBytes, sizeBytes - chunk * ring.chunkBytes);
    }
}
