package io.nvmf4j.backends.file;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.invoke.MethodHandle;

/** The C library's file calls, in the manner of {@link Libc}. Thread-safe. */
final class Posix {
    private Posix() {}

    private static final MethodHandle PREAD = Libc.link(
            "pread", FunctionDescriptor.of(JAVA_LONG, JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_LONG), Errno.CAPTURE);
    private static final MethodHandle PWRITE = Libc.link(
            "pwrite", FunctionDescriptor.of(JAVA_LONG, JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_LONG), Errno.CAPTURE);
    private static final MethodHandle PREADV2 = Libc.link(
            "preadv2",
            FunctionDescriptor.of(JAVA_LONG, JAVA_INT, JAVA_LONG, JAVA_INT, JAVA_LONG, JAVA_INT),
            Errno.CAPTURE);
    private static final MethodHandle FDATASYNC =
            Libc.link("fdatasync", FunctionDescriptor.of(JAVA_INT, JAVA_INT), Errno.CAPTURE);
    private static final MethodHandle SYNCFS =
            Libc.link("syncfs", FunctionDescriptor.of(JAVA_INT, JAVA_INT), Errno.CAPTURE);
    private static final MethodHandle FALLOCATE = Libc.link(
            "fallocate", FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_INT, JAVA_LONG, JAVA_LONG), Errno.CAPTURE);
    private static final MethodHandle FTRUNCATE =
            Libc.link("ftruncate", FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_LONG), Errno.CAPTURE);
    private static final MethodHandle LSEEK =
            Libc.link("lseek", FunctionDescriptor.of(JAVA_LONG, JAVA_INT, JAVA_LONG, JAVA_INT), Errno.CAPTURE);
    private static final MethodHandle IOCTL = Libc.link(
            "ioctl",
            FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_LONG, JAVA_LONG),
            Errno.CAPTURE,
            Linker.Option.firstVariadicArg(2));
    private static final MethodHandle STATX = Libc.link(
            "statx",
            FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_LONG, JAVA_INT, JAVA_INT, JAVA_LONG),
            Errno.CAPTURE);
    private static final MethodHandle FSTATFS =
            Libc.link("fstatfs", FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_LONG), Errno.CAPTURE);
    private static final MethodHandle NAME_TO_HANDLE_AT = Libc.link(
            "name_to_handle_at",
            FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_INT),
            Errno.CAPTURE);
    private static final MethodHandle MADVISE =
            Libc.link("madvise", FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_INT), Errno.CAPTURE);
    private static final MethodHandle FADVISE =
            Libc.link("posix_fadvise", FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_INT));
    private static final MethodHandle GETPAGESIZE = Libc.link("getpagesize", FunctionDescriptor.of(JAVA_INT));
    private static final FunctionDescriptor ANY_CALL = FunctionDescriptor.of(
            JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG);
    private static final MethodHandle FUTEX = Libc.link("syscall", ANY_CALL, Linker.Option.firstVariadicArg(1));

    static long pread(Errno errno, int fd, long address, long lengthBytes, long offsetBytes) {
        try {
            return errno.fold((long) PREAD.invokeExact(errno.state(), fd, address, lengthBytes, offsetBytes));
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static long pwrite(Errno errno, int fd, long address, long lengthBytes, long offsetBytes) {
        try {
            return errno.fold((long) PWRITE.invokeExact(errno.state(), fd, address, lengthBytes, offsetBytes));
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static long preadv2(Errno errno, int fd, long vectors, int count, long offsetBytes, int flags) {
        try {
            return errno.fold((long) PREADV2.invokeExact(errno.state(), fd, vectors, count, offsetBytes, flags));
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static int fdatasync(Errno errno, int fd) {
        try {
            return errno.fold((int) FDATASYNC.invokeExact(errno.state(), fd));
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static int fallocate(Errno errno, int fd, int mode, long offsetBytes, long lengthBytes) {
        try {
            return errno.fold((int) FALLOCATE.invokeExact(errno.state(), fd, mode, offsetBytes, lengthBytes));
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static int ftruncate(Errno errno, int fd, long sizeBytes) {
        try {
            return errno.fold((int) FTRUNCATE.invokeExact(errno.state(), fd, sizeBytes));
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static long lseek(Errno errno, int fd, long offsetBytes, int whence) {
        try {
            return errno.fold((long) LSEEK.invokeExact(errno.state(), fd, offsetBytes, whence));
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static int ioctl(Errno errno, int fd, long request, long argument) {
        try {
            return errno.fold((int) IOCTL.invokeExact(errno.state(), fd, request, argument));
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static int statx(Errno errno, int fd, long path, int flags, int mask, long result) {
        try {
            return errno.fold((int) STATX.invokeExact(errno.state(), fd, path, flags, mask, result));
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static int fstatfs(Errno errno, int fd, long result) {
        try {
            return errno.fold((int) FSTATFS.invokeExact(errno.state(), fd, result));
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static int nameToHandleAt(Errno errno, int fd, long path, long handle, long mountId, int flags) {
        try {
            return errno.fold((int) NAME_TO_HANDLE_AT.invokeExact(errno.state(), fd, path, handle, mountId, flags));
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static int syncfs(Errno errno, int fd) {
        try {
            return errno.fold((int) SYNCFS.invokeExact(errno.state(), fd));
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static int madvise(Errno errno, long address, long lengthBytes, int advice) {
        try {
            return errno.fold((int) MADVISE.invokeExact(errno.state(), address, lengthBytes, advice));
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static int fadvise(int fd, long offsetBytes, long lengthBytes, int advice) {
        try {
            return -(int) FADVISE.invokeExact(fd, offsetBytes, lengthBytes, advice);
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static int pageBytes() {
        try {
            return (int) GETPAGESIZE.invokeExact();
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    /**
     * Whether an address is readable and holds this value. It is a futex requeue of no waiters, which only compares,
     * and which returns an error where a load would raise a signal.
     */
    static boolean holds(long address, int value) {
        try {
            return (long) FUTEX.invokeExact(
                            Abi.SYS_futex, address, Abi.FUTEX_CMP_REQUEUE_PRIVATE, 0L, 0L, address, (long) value)
                    == 0;
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }
}
