package io.nvmf4j.backends.file;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.Optional;

/**
 * What statx and fstatfs report about an open file.
 *
 * @param birthTime empty if the filesystem keeps none
 * @param filesystemDevice as {@code major:minor}
 * @param device as {@code major:minor}, for a device node
 * @param directAlignment the alignment that direct I/O needs, 0 if it is unsupported, or -1 if the kernel does not say
 */
record Stat(
        int type,
        long inode,
        String birthTime,
        String filesystemDevice,
        String device,
        int directAlignment,
        long filesystemType,
        long filesystemId) {

    static Stat of(int fd, String name) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment file = arena.allocate(Abi.SIZEOF_STATX, 8);
            MemorySegment filesystem = arena.allocate(Abi.SIZEOF_STATFS, 8);
            int wanted = Abi.STATX_BASIC_STATS | Abi.STATX_BTIME | Abi.STATX_DIOALIGN;
            long noPath = arena.allocateFrom("").address();
            Errno.check(
                    Libc.call("statx", fd, noPath, Abi.AT_EMPTY_PATH, wanted, file.address()),
                    "cannot examine " + name);
            Errno.check(Libc.call("fstatfs", fd, filesystem.address()), "cannot examine the filesystem of " + name);
            int known = file.get(JAVA_INT, Abi.STATX__STX_MASK);
            long seconds = file.get(JAVA_LONG, Abi.STATX__STX_BTIME);
            int nanos = file.get(JAVA_INT, Abi.STATX__STX_BTIME + Abi.STATX_TIMESTAMP__TV_NSEC);
            int memoryAlignment = file.get(JAVA_INT, Abi.STATX__STX_DIO_MEM_ALIGN);
            int offsetAlignment = file.get(JAVA_INT, Abi.STATX__STX_DIO_OFFSET_ALIGN);
            return new Stat(
                    type(file),
                    file.get(JAVA_LONG, Abi.STATX__STX_INO),
                    (known & Abi.STATX_BTIME) == 0 || seconds == 0 ? "" : seconds + "+" + nanos,
                    file.get(JAVA_INT, Abi.STATX__STX_DEV_MAJOR) + ":" + file.get(JAVA_INT, Abi.STATX__STX_DEV_MINOR),
                    file.get(JAVA_INT, Abi.STATX__STX_RDEV_MAJOR) + ":" + file.get(JAVA_INT, Abi.STATX__STX_RDEV_MINOR),
                    (known & Abi.STATX_DIOALIGN) == 0 ? -1 : Math.max(memoryAlignment, offsetAlignment),
                    filesystem.get(JAVA_LONG, Abi.STATFS__F_TYPE),
                    filesystem.get(JAVA_LONG, Abi.STATFS__F_FSID));
        }
    }

    /** The file type at a path, or a negated errno. It does not open the path, since that would hang on a pipe. */
    static int typeAt(String path) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment file = arena.allocate(Abi.SIZEOF_STATX, 8);
            long name = arena.allocateFrom(path).address();
            int result = Libc.call("statx", Abi.AT_FDCWD, name, 0, Abi.STATX_BASIC_STATS, file.address());
            return result < 0 ? result : type(file);
        }
    }

    /** The status of the file at a path, if any. It needs no read permission, and does not open a device or a pipe. */
    static Optional<Stat> at(Path path) {
        int fd = FileOpener.open(path.toString(), Abi.O_PATH);
        if (fd < 0) {
            return Optional.empty();
        }
        try {
            return Optional.of(of(fd, path.toString()));
        } catch (IOException e) {
            return Optional.empty();
        } finally {
            Libc.close(fd);
        }
    }

    /** Whether both are the same file or device, provided that one of them is still open. */
    boolean isSameAs(Stat other) {
        return type == other.type
                && (isDevice()
                        ? device.equals(other.device)
                        : inode == other.inode && filesystemDevice.equals(other.filesystemDevice));
    }

    boolean isDevice() {
        return type == Abi.S_IFBLK;
    }

    /** The device that holds the data. Its major number is 0 for a filesystem without a single one, such as NFS. */
    String dataDevice() {
        return isDevice() ? device : filesystemDevice;
    }

    boolean isInMemory() {
        return !isDevice() && (filesystemType == Abi.TMPFS_MAGIC || filesystemType == Abi.RAMFS_MAGIC);
    }

    private static int type(MemorySegment file) {
        return file.get(JAVA_SHORT, Abi.STATX__STX_MODE) & Abi.S_IFMT;
    }
}
