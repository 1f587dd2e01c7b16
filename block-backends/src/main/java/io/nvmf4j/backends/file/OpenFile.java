package io.nvmf4j.backends.file;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import io.nvmf4j.backends.channel.BlockChecks;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.atomic.AtomicLong;

/** An open, locked file or block device with its geometry. Its backend owns the descriptor. */
record OpenFile(String name, int fd, Stat stat, AtomicLong size, int blockSize, boolean readOnly, boolean direct) {
    private static final System.Logger LOG = System.getLogger(OpenFile.class.getName());

    /** The size that is served. It only grows. */
    long sizeBytes() {
        return size.get();
    }

    /** The storage's present size, in whole blocks. */
    long measureBytes() throws IOException {
        return lengthOf(fd, name) & -blockSize;
    }

    /** Ensures that the storage has this size, and returns whether it had to extend the file. */
    boolean extendTo(long wantedBytes) throws IOException {
        BlockChecks.checkSize(wantedBytes, blockSize);
        long foundBytes = measureBytes();
        // Extending a file that was cut short would hide the loss.
        if (Math.min(wantedBytes, foundBytes) < sizeBytes()) {
            throw new IOException(name + " cannot shrink from " + sizeBytes() + " to "
                    + Math.min(wantedBytes, foundBytes) + " bytes while it is served");
        }
        if (wantedBytes <= foundBytes) {
            return false;
        }
        if (stat.isDevice() || readOnly) {
            throw new IOException(name + " has " + foundBytes + " bytes, not " + wantedBytes
                    + ", and is a device or read-only. Enlarge it first");
        }
        Errno.check(Libc.call("ftruncate", fd, wantedBytes), "cannot extend " + name);
        return true;
    }

    /** Finds the geometry, and turns on direct I/O where it can. */
    static OpenFile measure(int fd, FileOptions options) throws IOException {
        String name = options.name();
        Stat stat = Stat.of(fd, name);
        int ownBlockSize = stat.isDevice() ? query(fd, Abi.BLKSSZGET, name) : BlockChecks.DEFAULT_BLOCK_SIZE;
        int blockSize = options.blockSize() == 0 ? ownBlockSize : options.blockSize();
        if (blockSize > BlockChecks.MAX_BLOCK_SIZE) {
            throw new IOException("cannot serve " + name + " with its own block size, " + blockSize
                    + ". Give a block size of 4096 or less");
        }
        if (stat.isDevice() && !options.readOnly() && query(fd, Abi.BLKROGET, name) != 0) {
            throw new IOException("cannot open " + name + ": the device is read-only. Serve it read-only");
        }
        long sizeBytes = usableBytes(fd, options, blockSize);
        int alignment = stat.directAlignment() >= 0 ? stat.directAlignment() : guessAlignment(stat, ownBlockSize);
        boolean direct = !stat.isInMemory() && alignment > 0 && alignment <= blockSize && tryDirect(fd, blockSize);
        return new OpenFile(name, fd, stat, new AtomicLong(sizeBytes), blockSize, options.readOnly(), direct);
    }

    private static long lengthOf(int fd, String name) throws IOException {
        long bytes = Libc.callLong("lseek", fd, 0, Abi.SEEK_END);
        Errno.check((int) Math.min(bytes, 0), "cannot find the size of " + name);
        return bytes;
    }

    private static long usableBytes(int fd, FileOptions options, int blockSize) throws IOException {
        String name = options.name();
        long bytes = lengthOf(fd, name);
        if (options.createBytes() != 0 && options.createBytes() != bytes) {
            throw new IOException(name + " exists with " + bytes + " bytes (" + Text.bytes(bytes) + "), not the "
                    + options.createBytes() + " (" + Text.bytes(options.createBytes())
                    + ") asked for, and was not changed. Leave out the size to serve it as it is");
        }
        if (bytes < blockSize) {
            throw new IOException("cannot serve " + name + ": its " + bytes + " bytes are less than one block of "
                    + blockSize + ". Enlarge it, for a file with 'truncate -s SIZE'");
        }
        long tailBytes = bytes % blockSize;
        if (tailBytes != 0) {
            LOG.log(
                    Level.WARNING,
                    name + " is not whole blocks of " + blockSize + ", so its last " + tailBytes
                            + " bytes are not served. To serve them, pad it or choose a smaller block size");
        }
        return bytes - tailBytes;
    }

    /** For kernels before 6.1, and filesystems that do not say. */
    private static int guessAlignment(Stat stat, int ownBlockSize) {
        return stat.isDevice()
                ? ownBlockSize
                : Sysfs.SYSTEM.blockSize(stat.filesystemDevice()).orElse(BlockChecks.MAX_BLOCK_SIZE);
    }

    /** Some filesystems accept O_DIRECT and then refuse the I/O, so it also reads a block. */
    private static boolean tryDirect(int fd, int blockSize) {
        int flags = Libc.fcntl(fd, Libc.F_GETFL, 0);
        if (flags < 0 || Libc.fcntl(fd, Libc.F_SETFL, flags | Abi.O_DIRECT) < 0) {
            return false;
        }
        try (Arena arena = Arena.ofConfined()) {
            long block = arena.allocate(blockSize, Region.PAGE_BYTES).address();
            if (Posix.pread(new Errno(), fd, block, blockSize, 0) != -Errno.EINVAL) {
                return true;
            }
        }
        Libc.fcntl(fd, Libc.F_SETFL, flags);
        return false;
    }

    private static int query(int fd, long request, String name) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment answer = arena.allocate(JAVA_INT);
            Errno.check(Libc.call("ioctl", fd, request, answer.address()), "cannot examine " + name);
            return answer.get(JAVA_INT, 0);
        }
    }
}
