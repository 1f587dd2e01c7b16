package io.nvmf4j.initiator.internal.device;

import io.nvmf4j.initiator.Geometry;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.NonWritableChannelException;
import java.nio.channels.SeekableByteChannel;

/** A device as a byte channel. Thread-safe: as with a file's channel, calls that use the position run one at a time. */
final class DeviceByteChannel implements SeekableByteChannel {
    private final AbstractDevice device;
    private long positionBytes;
    private volatile boolean closed;

    DeviceByteChannel(AbstractDevice device) {
        this.device = device;
    }

    @Override
    public synchronized int read(ByteBuffer into) throws IOException {
        long leftBytes = size() - positionBytes;
        if (into.isReadOnly()) {
            throw new IllegalArgumentException("cannot read into a read-only buffer");
        }
        if (leftBytes <= 0) {
            return into.hasRemaining() ? -1 : 0;
        }
        int count = (int) Math.min(into.remaining(), leftBytes);
        for (int done = 0; done < count; ) {
            int part = readPart(into, count - done);
            into.position(into.position() + part);
            positionBytes += part;
            done += part;
        }
        return count;
    }

    /** Reads the whole blocks at the position straight into the buffer, or else a piece of one block. */
    private int readPart(ByteBuffer into, int wantedBytes) throws IOException {
        int blockSize = device.geometry().blockSize();
        int skipBytes = (int) (positionBytes % blockSize);
        if (skipBytes == 0 && wantedBytes >= blockSize) {
            int wholeBytes = wantedBytes - wantedBytes % blockSize;
            device.read(positionBytes, into.slice(into.position(), wholeBytes));
            return wholeBytes;
        }
        byte[] block = new byte[blockSize];
        device.read(positionBytes - skipBytes, block);
        int pieceBytes = Math.min(wantedBytes, blockSize - skipBytes);
        into.put(into.position(), block, skipBytes, pieceBytes);
        return pieceBytes;
    }

    @Override
    public synchronized int write(ByteBuffer from) throws IOException {
        Geometry geometry = writableGeometry();
        int count = from.remaining();
        if (count > geometry.sizeBytes() - positionBytes) {
            throw new IOException("no space for " + count + " bytes at position " + positionBytes + ": " + device
                    + " has " + geometry.sizeBytes() + " bytes, and a write cannot grow it");
        }
        device.write(positionBytes, from);
        positionBytes += count;
        return count;
    }

    @Override
    public synchronized long position() throws IOException {
        requireOpen();
        return positionBytes;
    }

    @Override
    public synchronized SeekableByteChannel position(long newPosition) throws IOException {
        requireOpen();
        positionBytes = requireNotNegative(newPosition);
        return this;
    }

    @Override
    public long size() throws IOException {
        requireOpen();
        return device.geometry().sizeBytes();
    }

    @Override
    public synchronized SeekableByteChannel truncate(long size) throws IOException {
        if (requireNotNegative(size) < writableGeometry().sizeBytes()) {
            throw new IOException("cannot truncate " + device + ": only its target can resize it");
        }
        positionBytes = Math.min(positionBytes, size);
        return this;
    }

    @Override
    public boolean isOpen() {
        return !closed && !device.calls.isClosed();
    }

    @Override
    public void close() {
        closed = true;
    }

    private Geometry writableGeometry() throws ClosedChannelException {
        requireOpen();
        Geometry geometry = device.geometry();
        if (geometry.readOnly()) {
            throw new NonWritableChannelException();
        }
        return geometry;
    }

    private void requireOpen() throws ClosedChannelException {
        if (!isOpen()) {
            throw new ClosedChannelException();
        }
    }

    private static long requireNotNegative(long bytes) {
        if (bytes < 0) {
            throw new IllegalArgumentException("a position or size must not be negative, but is " + bytes);
        }
        return bytes;
    }
}
