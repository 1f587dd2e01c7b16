package io.nvmf4j.backends.file;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import io.nvmf4j.core.os.Errno;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.regex.Pattern;

/** Detects that an open file was deleted, or that its path now leads elsewhere. Thread-safe, and it may block. */
final class DeletionDetector {
    /** NFS and FUSE cannot delete an open file. They give it such a name, and delete it when it is closed. */
    private static final Pattern DELETION_MARK = Pattern.compile("\\.(nfs|fuse_hidden)\\p{XDigit}{16,}");

    private final OpenFile storage;
    private final Path path;
    private final Errno errno = new Errno();
    private final MemorySegment status = Arena.ofAuto().allocate(Abi.SIZEOF_STATX, 8);
    private final MemorySegment noPath = Arena.ofAuto().allocateFrom("");
    private final Optional<String> diskSequence;

    /** False for a file that never had a name, such as a memfd. Such a file never counts as deleted. */
    private final boolean hadName;

    DeletionDetector(OpenFile storage, Path path) {
        this.storage = storage;
        this.path = path;
        this.diskSequence = findDiskSequence();
        this.hadName = !storage.stat().isDevice() && hasName();
    }

    static boolean marksDeletion(String fileName) {
        return DELETION_MARK.matcher(fileName).matches();
    }

    /** Whether the storage is a file that has lost its last name, so that its data goes when it is closed. */
    boolean isDeleted() {
        return hadName && !hasName();
    }

    /** Whether the storage is gone, or the path leads to other storage. A rename alone is neither. */
    boolean isReplaced() {
        return isDeleted()
                || !findDiskSequence().equals(diskSequence)
                || Stat.at(path)
                        .filter(found -> !found.isSameAs(storage.stat()))
                        .isPresent();
    }

    private Optional<String> findDiskSequence() {
        return storage.stat().isDevice()
                ? Sysfs.SYSTEM.diskSequence(storage.stat().device())
                : Optional.empty();
    }

    /** It asks statx for no timestamps, because that would make the next write update them on disk. */
    private synchronized boolean hasName() {
        int result = Posix.statx(
                errno, storage.fd(), noPath.address(), Abi.AT_EMPTY_PATH, Abi.STATX_NLINK, status.address());
        if (result < 0) { // If the file server no longer knows the file, another machine has deleted it.
            return result != -Abi.ESTALE && result != -Errno.ENOENT;
        }
        return status.get(JAVA_INT, Abi.STATX__STX_NLINK) > 0 && !isMarkedForDeletion();
    }

    private boolean isMarkedForDeletion() {
        long type = storage.stat().filesystemType();
        if (type != Abi.NFS_SUPER_MAGIC && type != Abi.FUSE_SUPER_MAGIC) {
            return false;
        }
        try {
            Path current = Files.readSymbolicLink(Path.of("/proc/self/fd/" + storage.fd()));
            return marksDeletion(String.valueOf(current.getFileName()));
        } catch (IOException withoutProc) {
            return false;
        }
    }
}
