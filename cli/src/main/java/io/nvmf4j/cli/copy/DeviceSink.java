package io.nvmf4j.cli.copy;

import io.nvmf4j.initiator.BlockDevice;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.URI;
import java.nio.ByteBuffer;

/** Collects bytes into chunks, and writes the chunks to a device asynchronously. It owns the device. */
final class DeviceSink implements Sink {
    private final ChunkRing ring;
    private final boolean writesNothing;
    private long chunk;
    private int filledBytes;

    /** The length is only checked against the device's size, and may be {@link Source#UNKNOWN}. */
    DeviceSink(BlockDevice device, URI uri, long offsetBytes, long lengthBytes) throws IOException {
        if (device.geometry().readOnly()) {
            try (device) {
                throw new IOException(uri + " is read-only: nothing was written");
            }
        }
        this.ring = new ChunkRing(device, uri, offsetBytes, lengthBytes);
        this.writesNothing = lengthBytes == 0;
    }

    @Override
    public long capacityBytes() {
        return ring.roomBytes;
    }

    @Override
    public long startBytes() {
        return ring.deviceOffset(0);
    }

    @Override
    public byte[] sample() throws IOException {
        return writesNothing ? SameStorageCheck.NONE : ring.sample(startBytes());
    }

    @Override
    public void replaceSample(byte[] bytes) throws IOException {
        byte[] block = new byte[ring.blockSize];
        ring.device.read(startBytes(), block);
        System.arraycopy(bytes, 0, block, 0, bytes.length);
        ring.device.write(startBytes(), block);
        ring.device.flush();
    }

    @Override
    public void write(ByteBuffer data) throws IOException {
        while (data.hasRemaining()) {
            int count = Math.min(data.remaining(), ring.chunkBytes - filledBytes);
            MemorySegment.copy(MemorySegment.ofBuffer(data), 0, ring.await(chunk), filledBytes, count);
            data.position(data.position() + count);
            filledBytes += count;
            if (filledBytes == ring.chunkBytes) {
                send();
            }
        }
    }

    @Override
    public void finish() throws IOException {
        int tailBytes = filledBytes % ring.blockSize;
        if (tailBytes > 0) {
            MemorySegment block = MemorySegment.ofArray(new byte[ring.blockSize]);
            ring.device.read(ring.deviceOffset(chunk) + filledBytes - tailBytes, block);
            MemorySegment.copy(block, tailBytes, ring.await(chunk), filledBytes, ring.blockSize - tailBytes);
        }
        if (filledBytes > 0) {
            send();
        }
        for (int i = 0; i < ChunkRing.DEPTH; i++) {
            ring.await(chunk + i);
        }
        ring.device.flush();
    }

    @Override
    public void close() throws IOException {
        ring.close();
    }

    @Override
    public String toString() {
        return ring.uri.toString();
    }

    private void send() {
        ring.write(chunk++, filledBytes);
        filledBytes = 0;
    }
}
