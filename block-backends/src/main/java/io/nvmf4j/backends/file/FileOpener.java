package io.nvmf4j.backends.file;

import io.nvmf4j.backends.channel.BlockChecks;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.io.RandomAccessFile;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Optional;

/** Creates, opens and locks storage, or says in one line why it cannot. The opening thread owns it. */
final class FileOpener {
    private static final Duration RETRY_PERIOD = Duration.ofMillis(20);

    private final FileOptions options;
    private final String path;
    private final long deadlineNanos;

    /** Whether {@link #openOrCreate} made the file. */
    boolean created;

    FileOpener(FileOptions options) {
        this.options = options;
        this.path = options.path().toString();
        this.deadlineNanos = System.nanoTime() + options.lockWait().toNanos();
    }

    /** Returns a descriptor, or a negated errno. */
    static int open(String path, int flags) {
        return Libc.open(path, flags | Libc.O_CLOEXEC);
    }

    /** Returns a descriptor, which is not locked yet. */
    int openOrCreate() throws IOException {
        int type = Stat.typeAt(path);
        if (type == -Errno.ENOENT && options.createBytes() > 0) {
            create();
            type = Stat.typeAt(path);
        }
        int access = options.readOnly() ? Abi.O_RDONLY : Abi.O_RDWR;
        return switch (type) {
            case Abi.S_IFREG -> check(open(path, access));
            case Abi.S_IFBLK -> openDevice(access);
            case Abi.S_IFDIR -> throw refusal("it is a directory. Name a file in it, or a block device");
            default -> {
                check(type);
                throw refusal("it is a pipe, socket or character device. Name a regular file or a block device");
            }
        };
    }

    /** The file gets its name only once it has its full size, so no crash or concurrent open finds a short one. */
    private void create() throws IOException {
        BlockChecks.checkSize(
                options.createBytes(), options.blockSize() == 0 ? BlockChecks.DEFAULT_BLOCK_SIZE : options.blockSize());
        Path file = options.path().toAbsolutePath();
        Path directory = file.resolveSibling(".");
        try {
            Path temporary = Files.createTempFile(directory, ".nvmf4j-", ".new");
            try {
                try (RandomAccessFile content = new RandomAccessFile(temporary.toFile(), "rw")) {
                    content.setLength(options.createBytes());
                    content.getFD().sync();
                }
                created = publish(temporary, file);
            } finally {
                Files.deleteIfExists(temporary);
            }
            try (FileChannel entries = FileChannel.open(directory)) {
                entries.force(true);
            }
        } catch (IOException e) {
            String reason = switch (e) {
                case NoSuchFileException _ -> "its directory does not exist. Create that first";
                case AccessDeniedException _ -> "permission denied. Choose a directory that this user may write to";
                case FileSystemException other -> other.getReason() + ". Choose another place";
                default -> e.getMessage() + ". Choose a smaller size or another filesystem";
            };
            throw new IOException("cannot create " + options.name() + ": " + Text.printable(reason), e);
        }
    }

    private static boolean publish(Path temporary, Path file) throws IOException {
        try {
            Files.createLink(file, temporary);
        } catch (FileAlreadyExistsException e) {
            return false; // Another process created it first, so it counts as an existing file.
        } catch (FileSystemException noHardLinks) {
            Files.move(temporary, file);
        }
        return true;
    }

    /** Opens with O_EXCL, which fails if the device is mounted or claimed, and then prevents later mounts. */
    private int openDevice(int access) throws IOException {
        int fd;
        while ((fd = open(path, access | Abi.O_EXCL)) == -Errno.EBUSY) {
            refuseIfMounted();
            pause("it or a partition of it is in use: mounted, swap, part of RAID or LVM, or served by another target."
                    + " See 'lsblk', and release it");
        }
        check(fd);
        if (!options.readOnly()) {
            return fd;
        }
        Libc.close(fd); // O_EXCL would keep out other readers.
        return check(open(path, access));
    }

    /** Fails early, naming the mount point. It misses a mount in another namespace, which O_EXCL still refuses. */
    private void refuseIfMounted() throws IOException {
        Optional<String> device = Stat.at(options.path()).map(Stat::device);
        Path mounts = Path.of("/proc/self/mountinfo");
        if (device.isEmpty() || !Files.isReadable(mounts)) {
            return;
        }
        for (String line : new String(Files.readAllBytes(mounts), StandardCharsets.UTF_8).split("\n", -1)) {
            String[] fields = line.split(" ", -1);
            if (fields.length > 4 && fields[2].equals(device.get())) {
                throw refusal("it is mounted on " + Text.quote(fields[4]) + ". Unmount it first");
            }
        }
    }

    /** Takes an open file description lock. After a kill, the kernel holds it until the process's I/O has ended. */
    void lock(int fd) throws IOException {
        int result;
        while ((result = Libc.lockWholeFile(fd, options.readOnly())) == -Errno.EAGAIN) {
            pause(
                    "it is locked by another target, namespace or program. Stop that one; 'fuser -v' shows who has it open");
        }
        if (result < 0) {
            throw refusal("it cannot be locked (" + Errno.describe(-result) + "). Use a filesystem that has locks");
        }
    }

    private void pause(String reasonOnTimeout) throws IOException {
        if (System.nanoTime() - deadlineNanos >= 0) {
            throw refusal(reasonOnTimeout);
        }
        try {
            Thread.sleep(RETRY_PERIOD);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("interrupted while waiting for the lock on " + options.name());
        }
    }

    private int check(int result) throws IOException {
        if (result >= 0) {
            return result;
        }
        String access = options.readOnly() ? " read access" : " read and write access, or serve it read-only";
        String reason = switch (-result) {
            case Errno.ENOENT -> "it does not exist. Check the path, or give a size to create it";
            case Errno.EACCES, Errno.EPERM ->
                "permission denied. Give user " + System.getProperty("user.name") + access;
            case Errno.EROFS -> "it is on read-only storage. Serve it read-only";
            case Errno.EMFILE -> "too many files are open. Raise the limit with 'ulimit -n'";
            case Abi.ENOTDIR -> "a part of its path is not a directory. Check the path";
            default -> Errno.describe(-result);
        };
        throw refusal(reason);
    }

    private IOException refusal(String reason) {
        return new IOException("cannot open " + options.name() + ": " + reason);
    }
}
