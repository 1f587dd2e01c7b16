package io.nvmf4j.cli.copy;

import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.channels.ReadableByteChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** Reads a file, a local block device, a pipe or standard input to its end. */
final class FileSource implements Source {
    private final ReadableByteChannel channel;

    /** Null for standard input, which stays open. */
    private final @Nullable Path path;

    private final long sizeBytes;
    private final ByteBuffer buffer = ByteBuffer.allocateDirect(256 << 10);
    private long allowedBytes;

    private FileSource(ReadableByteChannel channel, @Nullable Path path, long limitBytes) {
        this.channel = channel;
        this.path = path;
        this.allowedBytes = limitBytes == UNKNOWN ? Long.MAX_VALUE : limitBytes;
        this.sizeBytes = Math.min(remainingBytes(channel), allowedBytes);
    }

    /** The limit may be {@link #UNKNOWN}. */
    static FileSource open(Path path, long limitBytes) throws IOException {
        if (Files.isDirectory(path)) {
            throw new IOException(path + " is a directory: name a file");
        }
        return new FileSource(FileChannel.open(path), path, limitBytes);
    }

    static FileSource ofStandardInput(InputStream in, long limitBytes) {
        ReadableByteChannel channel = in instanceof FileInputStream file ? file.getChannel() : Channels.newChannel(in);
        return new FileSource(channel, null, limitBytes);
    }

    /** The size is unknown for a pipe, which cannot seek, and for character devices and /proc, which report 0. */
    private static long remainingBytes(ReadableByteChannel channel) {
        try {
            return channel instanceof FileChannel file && file.size() > 0
                    ? Math.max(0, file.size() - file.position())
                    : UNKNOWN;
        } catch (IOException cannotSeek) {
            return UNKNOWN;
        }
    }

    @Override
    public long sizeBytes() {
        return sizeBytes;
    }

    @Override
    public byte[] sample(long positionBytes) {
        if (sizeBytes == UNKNOWN || !(channel instanceof FileChannel file)) {
            return SameStorageCheck.NONE;
        }
        return path == null ? FileSample.read(file, positionBytes) : FileSample.readDirectly(path, file, positionBytes);
    }

    @Override
    public ByteBuffer next() throws IOException {
        buffer.clear().limit((int) Math.min(buffer.capacity(), allowedBytes));
        try {
            // A pipe that another process made non-blocking can return 0 bytes. Wait, because empty means the end.
            while (buffer.hasRemaining() && channel.read(buffer) == 0) {
                LockSupport.parkNanos(1_000_000);
            }
        } catch (IOException e) {
            throw new IOException("cannot read " + this + ": " + e.getMessage(), e);
        }
        allowedBytes -= buffer.position();
        return buffer.flip();
    }

    @Override
    public void close() throws IOException {
        if (path != null) {
            channel.close();
        }
    }

    @Override
    public String toString() {
        return path == null ? "standard input" : path.toString();
    }
}
