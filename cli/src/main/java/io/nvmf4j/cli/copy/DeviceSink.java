package io.nvmf4j.cli.copy;

import io.nvmf4j.initiator.BlockDevice;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.URI;
import java.nio.ByteBuffer;

/** Gathers bytes into chunks, and writes them to a device behind its user, which is one thread. It owns the device. */
public final class DeviceSink implements Sink {
    private final Pipeline pipeline;
    private final URI uri;
    private final boolean writesNothing;
    private long chunk;
    private int filledBytes;

    /** The length, which may be {@link Source#UNKNOWN}, is only checked. */
    public DeviceSink(BlockDevice device, URI uri, long offsetBytes, long lengthBytes) throws IOException {
        if (device.geometry().readOnly()) {
            try (device) {
                throw new IOException(uri + " is read-only: nothing was written");
            }
        }
        this.pipeline = new Pipeline(device, uri, offsetBytes, lengthBytes);
        this.uri = uri;
        this.writesNothing = lengthBytes == 0;
    }

    @Override
    public long capacityBytes() {
        return pipeline.roomBytes;
    }

    @Override
    public long startBytes() {
        return pipeline.deviceOffset(0);
    }

    @Override
    public byte[] sample() throws IOException {
        return writesNothing ? Overlap.NONE : pipeline.sample(startBytes());
    }

    @Override
    public void replaceSample(byte[] bytes) throws IOException {
        byte[] block = new byte[pipeline.blockSize];
        pipeline.device.read(startBytes(), block);
        System.arraycopy(bytes, 0, block, 0, bytes.length);
        pipeline.device.write(startBytes(), block);
        pipeline.device.flush();
    }

    @Override
    public void write(ByteBuffer data) throws IOException {
        while (data.hasRemaining()) {
            int count = Math.min(data.remaining(), pipeline.chunkBytes - filledBytes);
            MemorySegment.copy(MemorySegment.ofBuffer(data), 0, pipeline.await(chunk), filledBytes, count);
            data.position(data.position() + count);
            filledBytes += count;
            if (filledBytes == pipeline.chunkBytes) {
                send();
            }
        }
    }

    @Override
    public void finish() throws IOException {
        int tailBytes = filledBytes % pipeline.blockSize;
        if (tailBytes > 0) {
            MemorySegment block = MemorySegment.ofArray(new byte[pipeline.blockSize]);
            pipeline.device.read(pipeline.deviceOffset(chunk) + filledBytes - tailBytes, block);
            MemorySegment.copy(block, tailBytes, pipeline.await(chunk), filledBytes, pipeline.blockSize - tailBytes);
        }
        if (filledBytes > 0) {
            send();
        }
        for (int i = 0; i < Pipeline.DEPTH; i++) {
            pipeline.await(chunk + i);
        }
        pipeline.device.flush();
    }

    @Override
    public void close() throws IOException {
        pipeline.close();
    }

    @Override
    public String toString() {
        return uri.toString();
    }

    private void send() {
        pipeline.write(chunk++, filledBytes);
        filledBytes = 0;
    }
}
