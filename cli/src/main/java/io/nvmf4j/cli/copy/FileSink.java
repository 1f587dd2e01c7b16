package io.nvmf4j.cli.copy;

import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.channels.WritableByteChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** Writes a file, a local block device, a pipe or standard output. */
final class FileSink implements Sink {
    static final Path STANDARD_OUTPUT = Path.of("/proc/self/fd/1");

    private static final int S_IFMT = 0xF000;
    private static final int S_IFBLK = 0x6000;
    private static final int S_IFREG = 0x8000;

    private final WritableByteChannel channel;
    private final int type;

    /** Null for standard output, which stays open. */
    private final @Nullable Path path;

    private final boolean readable;

    private FileSink(WritableByteChannel channel, int type, @Nullable Path path, boolean readable) {
        this.channel = channel;
        this.type = type;
        this.path = path;
        this.readable = readable;
    }

    /** Creates a missing file, and refuses one that a target is serving. */
    static FileSink open(Path path) throws IOException {
        boolean sampled = Files.isReadable(path) && isStorage(typeOf(path));
        FileChannel file = sampled ? FileChannel.open(path, READ, WRITE) : FileChannel.open(path, WRITE, CREATE);
        try {
            int type = typeOf(path);
            if (isStorage(type) && isLocked(file)) {
                throw new IOException(path + " is locked, as by a target that serves it: nothing was written."
                        + " Stop that program, or copy to the target's URI");
            }
            return new FileSink(file, type, path, sampled);
        } catch (IOException | RuntimeException e) {
            try (file) {
                throw e;
            }
        }
    }

    static FileSink ofStandardOutput(OutputStream out) throws IOException {
        if (!(out instanceof FileOutputStream file)) {
            return new FileSink(Channels.newChannel(out), 0, null, false);
        }
        int type = typeOf(STANDARD_OUTPUT);
        if (isStorage(type) && isLocked(file.getChannel())) {
            throw new IOException("standard output is a file that is locked, as by a target that serves it: nothing was"
                    + " written. Stop that program, or copy to the target's URI");
        }
        return new FileSink(file.getChannel(), type, null, false);
    }

    private static boolean isStorage(int type) {
        return type == S_IFREG || type == S_IFBLK;
    }

    private static int typeOf(Path path) throws IOException {
        return (int) Files.getAttribute(path, "unix:mode") & S_IFMT;
    }

    /** Takes the lock if it is free, and then holds it until the file is closed. */
    private static boolean isLocked(FileChannel file) {
        try {
            return file.tryLock() == null;
        } catch (IOException filesystemHasNoLocks) {
            return false;
        }
    }

    @Override
    public long capacityBytes() throws IOException {
        return type == S_IFBLK && channel instanceof FileChannel disk ? disk.size() - disk.position() : Long.MAX_VALUE;
    }

    @Override
    public long startBytes() {
        return 0;
    }

    @Override
    public byte[] sample() {
        return readable ? FileSample.read((FileChannel) channel, 0) : SameStorageCheck.NONE;
    }

    @Override
    public void replaceSample(byte[] bytes) throws IOException {
        FileChannel file = (FileChannel) channel;
        for (ByteBuffer rest = ByteBuffer.wrap(bytes); rest.hasRemaining(); ) {
            file.write(rest, rest.position());
        }
        file.force(false);
    }

    /** Empties a regular file. */
    @Override
    public void begin() throws IOException {
        if (type == S_IFREG && path != null) {
            ((FileChannel) channel).truncate(0);
        }
    }

    @Override
    public void write(ByteBuffer data) throws IOException {
        try {
            while (data.hasRemaining()) {
                if (channel.write(data) == 0) {
                    LockSupport.parkNanos(1_000_000); // a full pipe that another process made non-blocking
                }
            }
        } catch (IOException e) {
            throw new IOException("cannot write " + this + ": " + e.getMessage(), e);
        }
    }

    @Override
    public void finish() throws IOException {
        try {
            if (isStorage(type) && channel instanceof FileChannel file) {
                file.force(true);
            }
            if (type == S_IFREG && path != null) {
                syncDirectoryOf(path);
            }
        } catch (IOException e) {
            throw new IOException("cannot flush " + this + ": " + e.getMessage(), e);
        }
    }

    /** A new file survives a crash only if its directory is synced too. */
    private static void syncDirectoryOf(Path file) throws IOException {
        Path parent = file.toRealPath().getParent();
        if (parent != null && Files.isReadable(parent)) {
            try (FileChannel directory = FileChannel.open(parent)) {
                directory.force(true);
            }
        }
    }

    @Override
    public void close() throws IOException {
        if (path != null) {
            channel.close();
        }
    }

    @Override
    public String toString() {
        return path == null ? "standard output" : path.toString();
    }
}
