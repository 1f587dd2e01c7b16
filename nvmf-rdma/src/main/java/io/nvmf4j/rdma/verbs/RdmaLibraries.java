package io.nvmf4j.rdma.verbs;

import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.core.os.Libc;
import io.nvmf4j.rdma.generated.rdma_functions;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Loads libibverbs and librdmacm, and makes the control-path calls whose errno matters. Thread-safe. */
final class RdmaLibraries {
    private static final Map<String, MethodHandle> HANDLES = new ConcurrentHashMap<>();
    private static boolean loaded;

    private RdmaLibraries() {}

    /**
     * Call this before any generated function. A missing library would otherwise break that class permanently, with an
     * obscure error.
     */
    static synchronized void load() throws IOException {
        if (!loaded) {
            load("libibverbs.so.1");
            load("librdmacm.so.1");
            // Before Linux 5.12, a fork could leave the device with the child's pages. The call fails only if another
            // library has registered memory already, and then regions are still excluded from forks.
            rdma_functions.ibv_fork_init();
            loaded = true;
        }
    }

    static void load(String soname) throws IOException {
        try {
            SymbolLookup.libraryLookup(soname, Arena.global());
        } catch (IllegalArgumentException e) {
            throw FailureCause.NO_LIBRARY
                    .seen(
                            "cannot load " + soname,
                            "install librdmacm1 and ibverbs-providers (Debian, Ubuntu) or"
                                    + " librdmacm and libibverbs (Fedora, RHEL), or use nvme+tcp://")
                    .failure(e);
        }
    }

    static void makeNonBlocking(int fd) throws IOException {
        int flags = Errno.check(Libc.fcntl(fd, Libc.F_GETFL, 0), "fcntl");
        Errno.check(Libc.fcntl(fd, Libc.F_SETFL, flags | Libc.O_NONBLOCK), "fcntl");
    }

    /** Checks the result of a call that returns its error number. */
    static void check(String call, int result) throws ErrnoException {
        if (result != 0) {
            throw new ErrnoException(call, Math.abs(result));
        }
    }

    /** Checks a call that destroys an object. EIO means that the kernel destroyed it when it removed the device. */
    static void checkDestroyed(String call, int result) throws ErrnoException {
        check(call, result == Errno.EIO ? 0 : result);
    }

    /** Calls a generated function that returns 0 for success, and otherwise sets errno. */
    static void call(String function, Object... arguments) throws ErrnoException {
        Errno errno = new Errno();
        if ((int) invoke(function, errno, arguments) != 0) {
            throw new ErrnoException(function, errno.value());
        }
    }

    /** Calls a generated function that returns a structure of this size, or else null with errno set. */
    static MemorySegment create(String function, long sizeBytes, Object... arguments) throws ErrnoException {
        Errno errno = new Errno();
        MemorySegment result = (MemorySegment) invoke(function, errno, arguments);
        if (result.address() == 0) {
            throw new ErrnoException(function, errno.value());
        }
        return result.reinterpret(sizeBytes);
    }

    private static Object invoke(String function, Errno errno, Object[] arguments) {
        Object[] all = new Object[arguments.length + 1];
        all[0] = errno.state();
        System.arraycopy(arguments, 0, all, 1, arguments.length);
        try {
            return HANDLES.computeIfAbsent(function, RdmaLibraries::link).invokeWithArguments(all);
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    /** jextract's own handles lose errno, so this links the function again from its generated descriptor. */
    private static MethodHandle link(String function) {
        try {
            Object address =
                    rdma_functions.class.getMethod(function + "$address").invoke(null);
            Object descriptor =
                    rdma_functions.class.getMethod(function + "$descriptor").invoke(null);
            return Linker.nativeLinker()
                    .downcallHandle((MemorySegment) address, (FunctionDescriptor) descriptor, Errno.CAPTURE);
        } catch (ReflectiveOperationException e) {
            throw new LinkageError("cannot link the generated function " + function, e);
        }
    }
}
