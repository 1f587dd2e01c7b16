package io.nvmf4j.core.os;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.util.Arrays;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;

/**
 * The C library on 64-bit Linux. Pointers are {@code long}s, and a failure is the negated error number. Capturing errno
 * allocates until the JIT has compiled the caller. So {@link #read}, {@link #write} and {@link #epollWait}, which a
 * reactor calls only now and then, do not capture it and return -1 on failure.
 */
public final class Libc {
    static {
        Architecture.requireKnown(); // The public entry points check first, and so throw the plain exception.
    }

    public static final int O_NONBLOCK = 0x800;
    public static final int O_CLOEXEC = 0x8_0000;
    public static final int F_GETFL = 3;
    public static final int F_SETFL = 4;

    /** The whole address space, unchecked. Use it only with addresses that we or a C library chose, never a peer. */
    public static final MemorySegment MEMORY = MemorySegment.NULL.reinterpret(Long.MAX_VALUE);

    private static final int F_OFD_SETLK = 37;
    private static final short F_RDLCK = 0;
    private static final short F_WRLCK = 1;
    private static final int SIZEOF_FLOCK = 32;

    private static final int MAX_ARGUMENTS = 7;

    /** On 64-bit Linux each integer or pointer argument takes 64 bits, and a function ignores those that it lacks. */
    private static final MethodHandle ANY_FUNCTION = Linker.nativeLinker()
            .downcallHandle(
                    FunctionDescriptor.of(
                            JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG),
                    Errno.CAPTURE,
                    Linker.Option.firstVariadicArg(1));

    /** A look-up takes the dynamic linker's lock, so it would stall a reactor while another thread loads a library. */
    private static final Map<String, MemorySegment> ADDRESSES = new ConcurrentHashMap<>();

    private static final MethodHandle READ =
            link("read", FunctionDescriptor.of(JAVA_LONG, JAVA_INT, JAVA_LONG, JAVA_LONG));
    private static final MethodHandle WRITE =
            link("write", FunctionDescriptor.of(JAVA_LONG, JAVA_INT, JAVA_LONG, JAVA_LONG));
    private static final MethodHandle EPOLL_CTL =
            link("epoll_ctl", FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_INT, JAVA_INT, JAVA_LONG), Errno.CAPTURE);
    private static final MethodHandle EPOLL_WAIT =
            link("epoll_wait", FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_LONG, JAVA_INT, JAVA_INT));
    private static final MethodHandle SCHED_YIELD = link("sched_yield", FunctionDescriptor.ofVoid());

    /** The machine's page size: 4 KiB on x86-64, and up to 64 KiB on aarch64. */
    public static final int PAGE_BYTES = call("getpagesize");

    private Libc() {}

    /** Links a function of the C library, for a constant handle on the data path. */
    public static MethodHandle link(String name, FunctionDescriptor descriptor, Linker.Option... options) {
        Linker linker = Linker.nativeLinker();
        return linker.downcallHandle(linker.defaultLookup().findOrThrow(name), descriptor, options);
    }

    /** Converts the {@code Throwable} that {@code invokeExact} declares. A downcall throws no checked exception. */
    public static RuntimeException unexpected(Throwable cause) {
        if (cause instanceof Error error) {
            throw error;
        }
        return cause instanceof RuntimeException unchecked ? unchecked : new IllegalStateException(cause);
    }

    /**
     * Calls a function that takes up to seven integers or pointers and returns an {@code int}. It allocates, so it is for the
     * control path.
     */
    public static int call(String function, long... arguments) {
        try (Arena arena = Arena.ofConfined()) {
            Errno errno = new Errno(arena);
            return errno.fold((int) invoke(errno, function, arguments));
        }
    }

    /** Like {@link #call}, for a function that returns a size or a pointer. */
    public static long callLong(String function, long... arguments) {
        try (Arena arena = Arena.ofConfined()) {
            Errno errno = new Errno(arena);
            return errno.fold(invoke(errno, function, arguments));
        }
    }

    public static int close(int fd) {
        return call("close", fd);
    }

    /** For an eventfd. */
    public static long read(int fd, long address, long lengthBytes) {
        try {
            return (long) READ.invokeExact(fd, address, lengthBytes);
        } catch (Throwable e) {
            throw unexpected(e);
        }
    }

    /** For an eventfd. */
    public static long write(int fd, long address, long lengthBytes) {
        try {
            return (long) WRITE.invokeExact(fd, address, lengthBytes);
        } catch (Throwable e) {
            throw unexpected(e);
        }
    }

    public static int eventfd(int initial, int flags) {
        return call("eventfd", initial, flags);
    }

    public static int epollCtl(Errno errno, int epoll, int operation, int fd, long event) {
        try {
            return errno.fold((int) EPOLL_CTL.invokeExact(errno.state(), epoll, operation, fd, event));
        } catch (Throwable e) {
            throw unexpected(e);
        }
    }

    /** With valid arguments, this fails only when a signal interrupts it. */
    public static int epollWait(int epoll, long events, int maxEvents, int timeoutMillis) {
        try {
            return (int) EPOLL_WAIT.invokeExact(epoll, events, maxEvents, timeoutMillis);
        } catch (Throwable e) {
            throw unexpected(e);
        }
    }

    /** Lets another thread run on this core. On a virtual thread, {@link Thread#yield} does not do that. */
    public static void schedYield() {
        try {
            SCHED_YIELD.invokeExact();
        } catch (Throwable e) {
            throw unexpected(e);
        }
    }

    public static long mmap(long address, long lengthBytes, int protection, int flags, int fd, long offset) {
        return callLong("mmap", address, lengthBytes, protection, flags, fd, offset);
    }

    public static int munmap(long address, long lengthBytes) {
        return call("munmap", address, lengthBytes);
    }

    public static int fcntl(int fd, int command, long argument) {
        return call("fcntl", fd, command, argument);
    }

    /** Opens a file that exists. */
    public static int open(String path, int flags) {
        try (Arena arena = Arena.ofConfined()) {
            return call("open", arena.allocateFrom(path).address(), flags);
        }
    }

    /**
     * Takes an open file description (OFD) lock, which lasts until the descriptor is closed. It fails with EAGAIN if
     * the file is locked. A Java {@code FileLock} would be lost when this process closed any other descriptor of the
     * file.
     */
    public static int lockWholeFile(int fd, boolean shared) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment flock = arena.allocate(SIZEOF_FLOCK, Long.BYTES);
            flock.set(JAVA_SHORT, 0, shared ? F_RDLCK : F_WRLCK);
            int result = fcntl(fd, F_OFD_SETLK, flock.address());
            return result == -Errno.EACCES ? -Errno.EAGAIN : result;
        }
    }

    private static long invoke(Errno errno, String function, long[] arguments) {
        Objects.checkIndex(arguments.length, MAX_ARGUMENTS + 1);
        long[] all = Arrays.copyOf(arguments, MAX_ARGUMENTS);
        MemorySegment address =
                ADDRESSES.computeIfAbsent(function, Linker.nativeLinker().defaultLookup()::findOrThrow);
        try {
            return (long) ANY_FUNCTION.invokeExact(
                    address, errno.state(), all[0], all[1], all[2], all[3], all[4], all[5], all[6]);
        } catch (Throwable e) {
            throw unexpected(e);
        }
    }
}
