package io.nvmf4j.core.trace;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import java.io.Closeable;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;

/**
 * A trace file, locked so that no target can use it as storage and no other trace can write to it. One thread at a time
 * owns it.
 */
final class LockedFile implements Closeable {
    private static final int O_RDWR = 2;

    final FileChannel channel;
    private final Object key;
    private final int lockFd;

    private LockedFile(FileChannel channel, Object key, int lockFd) {
        this.channel = channel;
        this.key = key;
        this.lockFd = lockFd;
    }

    static LockedFile open(Path path, OpenOption creation) throws IOException {
        FileChannel channel = FileChannel.open(path, creation, READ, WRITE);
        try {
            return new LockedFile(channel, keyOf(path), lock(path));
        } catch (IOException | RuntimeException e) {
            channel.close();
            throw e;
        }
    }

    /** Whether the path still names this file. */
    boolean isAt(Path path) throws IOException {
        return Files.exists(path, NOFOLLOW_LINKS) && key.equals(keyOf(path));
    }

    @Override
    public void close() throws IOException {
        try {
            channel.close();
        } finally {
            Libc.close(lockFd);
        }
    }

    private static Object keyOf(Path path) throws IOException {
        return Files.readAttributes(path, BasicFileAttributes.class, NOFOLLOW_LINKS)
                .fileKey();
    }

    private static int lock(Path path) throws IOException {
        int fd = Errno.check(Libc.open(path.toString(), O_RDWR | Libc.O_CLOEXEC), "cannot open it");
        int result = Libc.lockWholeFile(fd, false);
        if (result < 0) {
            Libc.close(fd);
            throw new IOException(
                    result == -Errno.EAGAIN
                            ? "it is in use, as a target's storage or as another trace: choose another name"
                            : "it cannot be locked (" + Errno.describe(-result) + "): use a filesystem that has locks");
        }
        return fd;
    }
}
