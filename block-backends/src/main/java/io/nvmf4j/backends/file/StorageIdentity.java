package io.nvmf4j.backends.file;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.backends.channel.FileKey;
import io.nvmf4j.core.os.Libc;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.Optional;
import java.util.UUID;
import java.util.function.BiFunction;

/**
 * The identities of a file or device, of this process's lock on it, and of its caches.
 *
 * <p>Namespace identifiers are derived from the first, so its format must never change. Where the system reports too
 * little, an identity changes more often than it must. That costs a host an I/O error, whereas an identity that changed
 * too seldom would cost it data.
 */
record StorageIdentity(String storage, String lock, String cache, Optional<FileKey> fileKey) {
    private static final System.Logger LOG = System.getLogger(StorageIdentity.class.getName());
    private static final String BOOT =
            Sysfs.read(Path.of("/proc/sys/kernel/random/boot_id")).orElseGet(StorageIdentity::random);

    static StorageIdentity of(OpenFile storage) {
        Stat stat = storage.stat();
        String device = stat.dataDevice();
        Optional<String> attachment = Sysfs.SYSTEM.attachment(device);
        String place = BOOT + "/" + device + "/"
                + (stat.isDevice() ? attachment.orElseGet(StorageIdentity::random) : attachment.orElse(""));
        Optional<String> persistent = persistentName(storage.fd(), stat);
        String name = persistent.orElseGet(() -> {
            LOG.log(
                    Level.WARNING,
                    storage.name() + " has no WWID, serial number or birth time, so hosts will see a new disk after "
                            + (stat.isDevice() ? "a reboot" : "a restart") + ". Configure a UUID for its namespace");
            return stat.isDevice() ? "attached:" + place : "unnamed:" + random();
        });
        // The boot id is included because a lock holds in one kernel only, not for another machine on shared storage.
        String lock = storage.readOnly() ? "" : place + "/" + name;
        String mountIdentity =
                stat.isDevice() ? "" : Sysfs.SYSTEM.mountIdentity(device).orElse("");
        Optional<FileKey> key =
                persistent.flatMap(_ -> stat.isDevice() ? loopKey(storage, name) : fileKey(storage.fd(), stat));
        return new StorageIdentity(name, lock, place + "/" + mountIdentity + "/" + name, key);
    }

    /** btrfs is identified by its UUID, because some kernels mix the device number into its {@code f_fsid}. */
    private static Optional<FileKey> fileKey(int fd, Stat stat) {
        Optional<String> filesystem = stat.filesystemType() == Abi.BTRFS_SUPER_MAGIC
                ? btrfsUuid(fd)
                : Optional.of(
                        Long.toHexString(stat.filesystemType() == Abi.EXT4_SUPER_MAGIC ? stat.filesystemId() : 0));
        String inode = Long.toHexString(stat.filesystemType()) + ":" + Long.toUnsignedString(stat.inode());
        return filesystem.flatMap(
                id -> handle(fd).map(handle -> new FileKey(id + ":" + inode + ":" + handle, stat.birthTime())));
    }

    /** Empty unless the device is a loop device whose identity comes from its backing file. */
    private static Optional<FileKey> loopKey(OpenFile storage, String name) {
        BiFunction<Integer, Stat, Optional<String>> byHandle =
                (fd, file) -> fileKey(fd, file).map(FileKey::handle);
        return Sysfs.SYSTEM
                .persistentName(storage.stat().device(), path -> loopIdentity(storage.fd(), path, byHandle))
                .filter(handle -> !handle.equals(name))
                .map(handle -> new FileKey(handle, ""));
    }

    private static Optional<String> btrfsUuid(int fd) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment info = arena.allocate(Abi.SIZEOF_BTRFS_IOCTL_FS_INFO_ARGS, 8);
            return Libc.call("ioctl", fd, Abi.BTRFS_IOC_FS_INFO, info.address()) < 0
                    ? Optional.empty()
                    : Optional.of(hex(info, Abi.BTRFS_IOCTL_FS_INFO_ARGS__FSID, 16));
        }
    }

    private static Optional<String> persistentName(int fd, Stat stat) {
        return stat.isDevice()
                ? Sysfs.SYSTEM.persistentName(
                        stat.device(), backingPath -> loopIdentity(fd, backingPath, StorageIdentity::fileIdentity))
                : fileIdentity(fd, stat);
    }

    /**
     * Includes the inode's generation, because inodes are reused at once and birth times have a resolution of some
     * milliseconds. Also includes the filesystem's id where that is persistent, which tells a btrfs snapshot from its
     * origin.
     */
    private static Optional<String> fileIdentity(int fd, Stat stat) {
        if (stat.birthTime().isEmpty()) {
            return handle(fd).map(handle -> "handle:" + handle);
        }
        boolean idIsPersistent =
                stat.filesystemType() == Abi.EXT4_SUPER_MAGIC || stat.filesystemType() == Abi.BTRFS_SUPER_MAGIC;
        return Optional.of("file:" + Long.toHexString(idIsPersistent ? stat.filesystemId() : 0) + ":"
                + Long.toUnsignedString(stat.inode()) + ":" + stat.birthTime() + ":"
                + Integer.toHexString(generation(fd)));
    }

    private static int generation(int fd) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment answer = arena.allocate(JAVA_LONG);
            return Libc.call("ioctl", fd, Abi.FS_IOC_GETVERSION, answer.address()) < 0 ? 0 : answer.get(JAVA_INT, 0);
        }
    }

    /** The file handle that NFS would use. It survives restarts, and differs when an inode is reused. */
    private static Optional<String> handle(int fd) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment handle = arena.allocate(Abi.FILE_HANDLE__F_HANDLE + Abi.MAX_HANDLE_SZ, 8);
            handle.set(JAVA_INT, Abi.FILE_HANDLE__HANDLE_BYTES, Abi.MAX_HANDLE_SZ);
            long noPath = arena.allocateFrom("").address();
            long mountId = arena.allocate(JAVA_INT).address();
            if (Libc.call("name_to_handle_at", fd, noPath, handle.address(), mountId, Abi.AT_EMPTY_PATH) < 0) {
                return Optional.empty();
            }
            int lengthBytes = handle.get(JAVA_INT, Abi.FILE_HANDLE__HANDLE_BYTES);
            return Optional.of(hex(handle, Abi.FILE_HANDLE__F_HANDLE, lengthBytes));
        }
    }

    /**
     * Identifies a loop device by its backing file. The path may lead to another file by now, so the inode that the
     * device reports must match.
     */
    private static Optional<String> loopIdentity(
            int loopFd, String backingPath, BiFunction<Integer, Stat, Optional<String>> namer) {
        int fd = Stat.typeAt(backingPath) == Abi.S_IFREG ? FileOpener.open(backingPath, Abi.O_RDONLY) : -1;
        if (fd < 0) {
            return Optional.empty();
        }
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment loop = arena.allocate(Abi.SIZEOF_LOOP_INFO64, 8);
            Stat file = Stat.of(fd, "a loop device's file");
            boolean same = Libc.call("ioctl", loopFd, Abi.LOOP_GET_STATUS64, loop.address()) == 0
                    && loop.get(JAVA_LONG, Abi.LOOP_INFO64__LO_INODE) == file.inode()
                    && device(loop.get(JAVA_LONG, Abi.LOOP_INFO64__LO_DEVICE)).equals(file.filesystemDevice());
            long offsetBytes = loop.get(JAVA_LONG, Abi.LOOP_INFO64__LO_OFFSET);
            return same ? namer.apply(fd, file).map(name -> "loop:" + name + "+" + offsetBytes) : Optional.empty();
        } catch (IOException e) {
            return Optional.empty();
        } finally {
            Libc.close(fd);
        }
    }

    /** The kernel packs the major number between the two parts of the minor. */
    private static String device(long packed) {
        return (packed >> 8 & 0xfff) + ":" + (packed & 0xff | packed >> 12 & 0xf_ff00);
    }

    private static String hex(MemorySegment struct, int offsetBytes, int lengthBytes) {
        return HexFormat.of().formatHex(struct.asSlice(offsetBytes, lengthBytes).toArray(JAVA_BYTE));
    }

    private static String random() {
        return UUID.randomUUID().toString();
    }
}
