package io.nvmf4j.backends.file;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.invoke.MethodHandle;

/** The C library's calls on the data path. Unlike {@link Libc#call}, they allocate nothing. Thread-safe. */
final class Posix {
    private Posix() {}

    private static final MethodHandle PREAD = Libc.link(
            "pread", FunctionDescriptor.of(JAVA_LONG, JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_LONG), Errno.CAPTURE);
    private static final MethodHandle PWRITE = Libc.link(
            "pwrite", FunctionDescriptor.of(JAVA_LONG, JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_LONG), Errno.CAPTURE);
    private static final MethodHandle FDATASYNC =
            Libc.link("fdatasync", FunctionDescriptor.of(JAVA_INT, JAVA_INT), Errno.CAPTURE);
    private static final MethodHandle FALLOCATE = Libc.link(
            "fallocate", FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_INT, JAVA_LONG, JAVA_LONG), Errno.CAPTURE);
    private static final MethodHandle LSEEK =
            Libc.link("lseek", FunctionDescriptor.of(JAVA_LONG, JAVA_INT, JAVA_LONG, JAVA_INT), Errno.CAPTURE);
    private static final MethodHandle STATX = Libc.link(
            "statx",
            FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_LONG, JAVA_INT, JAVA_INT, JAVA_LONG),
            Errno.CAPTURE);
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

    static long lseek(Errno errno, int fd, long offsetBytes, int whence) {
        try {
            return errno.fold((long) LSEEK.invokeExact(errno.state(), fd, offsetBytes, whence));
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
