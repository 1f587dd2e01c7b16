package io.nvmf4j.backends.file;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.IntSupplier;

/** Asks the kernel whether writes that a killed process left unflushed may have been lost. It may block. */
record WritebackCheck(OpenFile storage) {
    /** From Linux 6.8, so older headers lack it. */
    private static final int STATX_MNT_ID_UNIQUE = 0x4000;

    /** On these, a direct write has left the kernel when it completes, and a failed journal stays failed. */
    private static final Set<Long> KNOWN_FILESYSTEMS = Set.of(
            Abi.EXT4_SUPER_MAGIC,
            Abi.XFS_SUPER_MAGIC,
            Abi.BTRFS_SUPER_MAGIC,
            Abi.OVERLAYFS_SUPER_MAGIC,
            Abi.NFS_SUPER_MAGIC);

    /** The mounts on which syncfs has reported a failed write. The kernel does not report it again to a later open. */
    private static final Set<String> FAILED = ConcurrentHashMap.newKeySet();

    /**
     * Identifies this mount of the filesystem, or is empty if nothing does. The mount id is the last choice, because
     * each mount namespace has its own.
     */
    Optional<String> mountIdentity() {
        Stat stat = storage.stat();
        if (stat.isDevice() || stat.isInMemory()) {
            return Optional.of("");
        }
        String device = stat.dataDevice();
        Optional<String> superblock = stat.filesystemType() == Abi.BTRFS_SUPER_MAGIC
                ? Sysfs.SYSTEM.btrfsMountIdentity()
                : device.startsWith("0:") ? Sysfs.SYSTEM.backingDeviceInfo(device) : Sysfs.SYSTEM.mountIdentity(device);
        return superblock.or(this::uniqueMountId).map(name -> device + "/" + name);
    }

    /** Changes when a disk under the storage fails a command. It is empty if a flush could fail there uncounted. */
    Optional<String> errorCounts() {
        String device = storage.stat().dataDevice();
        return device.startsWith("0:") ? Optional.of("") : Sysfs.SYSTEM.errorCounts(device);
    }

    /**
     * Whether a sync that a kill interrupted is known to have lost nothing, given that the error counts are unchanged.
     * With buffered I/O this cannot be known. The page cache drops what it fails to write, and any program's syncfs may
     * have consumed the error.
     */
    boolean confirmsSync(IntSupplier sync) {
        Stat stat = storage.stat();
        if (stat.isInMemory()) {
            return true;
        }
        return storage.direct()
                && (stat.isDevice() || KNOWN_FILESYSTEMS.contains(stat.filesystemType()) && syncsFilesystem())
                && sync.getAsInt() == 0;
    }

    /** Asks the filesystem, because a file forgets a failed writeback when its inode leaves the cache. */
    boolean showsNoFailedWriteback() {
        return storage.direct() || storage.stat().isDevice() || storage.stat().isInMemory() || syncsFilesystem();
    }

    private boolean syncsFilesystem() {
        String filesystem = mountIdentity().orElse(storage.stat().filesystemDevice());
        int result = Libc.call("syncfs", storage.fd());
        if (result == -Errno.EIO || result == -Errno.ENOSPC || result == -Errno.EDQUOT) {
            FAILED.add(filesystem);
        }
        return result == 0 && !FAILED.contains(filesystem);
    }

    private Optional<String> uniqueMountId() {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment status = arena.allocate(Abi.SIZEOF_STATX, 8);
            long noPath = arena.allocateFrom("").address();
            int result =
                    Libc.call("statx", storage.fd(), noPath, Abi.AT_EMPTY_PATH, STATX_MNT_ID_UNIQUE, status.address());
            return result < 0 || (status.get(JAVA_INT, Abi.STATX__STX_MASK) & STATX_MNT_ID_UNIQUE) == 0
                    ? Optional.empty()
                    : Optional.of("m" + status.get(JAVA_LONG, Abi.STATX__STX_MNT_ID));
        }
    }
}
