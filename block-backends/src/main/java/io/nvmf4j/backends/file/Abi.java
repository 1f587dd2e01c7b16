package io.nvmf4j.backends.file;

import io.nvmf4j.core.os.Architecture;

/**
 * The kernel's constants and structure layouts that this package needs beyond the generated bindings. A test compares
 * each with a C compiler's. {@code S__F} is the offset of field F in struct S, and {@code SIZEOF_S} is its size.
 */
final class Abi {
    static final int O_RDONLY = 0;
    static final int O_RDWR = 2;
    static final int O_EXCL = 0x80;
    static final int O_PATH = 0x20_0000;

    /** The value differs by architecture (that of x86-64 is O_DIRECTORY on aarch64), so jextract cannot supply it. */
    static final int O_DIRECT = Architecture.select(0x4000, 0x1_0000);

    static final int ENOTDIR = 20;
    static final int ESTALE = 116;
    static final int ECANCELED = 125;
    static final int SEEK_END = 2;
    static final int AT_FDCWD = -100;
    static final int AT_EMPTY_PATH = 0x1000;
    static final int RWF_NOWAIT = 0x8;
    static final int IOCB_FLAG_RESFD = 0x1;
    static final int FALLOC_FL_KEEP_SIZE = 0x1;
    static final int FALLOC_FL_PUNCH_HOLE = 0x2;
    static final int FALLOC_FL_ZERO_RANGE = 0x10;
    static final int SIZEOF_TIMESPEC = 16;

    static final int PROT_READ = 0x1;
    static final int PROT_WRITE = 0x2;
    static final int MAP_PRIVATE = 0x2;
    static final int MADV_RANDOM = 1;
    static final int POSIX_FADV_DONTNEED = 4;
    static final long FUTEX_CMP_REQUEUE_PRIVATE = 132;
    static final long SYS_futex = Architecture.select(202, 98);

    static final int S_IFMT = 0xf000;
    static final int S_IFDIR = 0x4000;
    static final int S_IFBLK = 0x6000;
    static final int S_IFREG = 0x8000;
    static final int STATX_NLINK = 0x4;
    static final int STATX_BASIC_STATS = 0x7ff;
    static final int STATX_BTIME = 0x800;
    static final int STATX_DIOALIGN = 0x2000;
    static final int SIZEOF_STATX = 256;
    static final int STATX__STX_MASK = 0;
    static final int STATX__STX_NLINK = 16;
    static final int STATX__STX_MODE = 28;
    static final int STATX__STX_INO = 32;
    static final int STATX__STX_BTIME = 80;
    static final int STATX__STX_RDEV_MAJOR = 128;
    static final int STATX__STX_RDEV_MINOR = 132;
    static final int STATX__STX_DEV_MAJOR = 136;
    static final int STATX__STX_DEV_MINOR = 140;
    static final int STATX__STX_MNT_ID = 144;
    static final int STATX__STX_DIO_MEM_ALIGN = 152;
    static final int STATX__STX_DIO_OFFSET_ALIGN = 156;
    static final int STATX_TIMESTAMP__TV_NSEC = 8;

    static final int SIZEOF_STATFS = 120;
    static final int STATFS__F_TYPE = 0;
    static final int STATFS__F_FSID = 56;
    static final long TMPFS_MAGIC = 0x0102_1994L;
    static final long RAMFS_MAGIC = 0x8584_58f6L;
    static final long EXT4_SUPER_MAGIC = 0xef53L;
    static final long XFS_SUPER_MAGIC = 0x5846_5342L;
    static final long OVERLAYFS_SUPER_MAGIC = 0x794c_7630L;
    static final long NFS_SUPER_MAGIC = 0x6969L;
    static final long FUSE_SUPER_MAGIC = 0x6573_5546L;
    static final long BTRFS_SUPER_MAGIC = 0x9123_683eL;

    static final int MAX_HANDLE_SZ = 128;
    static final int FILE_HANDLE__HANDLE_BYTES = 0;
    static final int FILE_HANDLE__F_HANDLE = 8;

    static final long FS_IOC_GETVERSION = 0x8008_7601L;
    static final long BTRFS_IOC_FS_INFO = 0x8400_941fL;
    static final int SIZEOF_BTRFS_IOCTL_FS_INFO_ARGS = 1024;
    static final int BTRFS_IOCTL_FS_INFO_ARGS__FSID = 16;
    static final long BLKSSZGET = 0x1268;
    static final long BLKROGET = 0x125e;
    static final long LOOP_GET_STATUS64 = 0x4c05;
    static final int SIZEOF_LOOP_INFO64 = 232;
    static final int LOOP_INFO64__LO_DEVICE = 0;
    static final int LOOP_INFO64__LO_INODE = 8;
    static final int LOOP_INFO64__LO_OFFSET = 24;

    private Abi() {}
}
