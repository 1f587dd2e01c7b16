package io.nvmf4j.backends.rbd;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.backends.generated.Librbd;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import java.lang.foreign.AddressLayout;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;

/** librbd's asynchronous calls. None waits for the cluster. Pointers are {@code long}s, so no call allocates. */
final class RbdAio {
    private static final MethodHandle CREATE =
            link(Librbd.rbd_aio_create_completion$address(), Librbd.rbd_aio_create_completion$descriptor());
    private static final MethodHandle READ = link(Librbd.rbd_aio_read$address(), Librbd.rbd_aio_read$descriptor());
    private static final MethodHandle WRITE = link(Librbd.rbd_aio_write$address(), Librbd.rbd_aio_write$descriptor());
    private static final MethodHandle DISCARD =
            link(Librbd.rbd_aio_discard$address(), Librbd.rbd_aio_discard$descriptor());
    private static final MethodHandle WRITE_ZEROES =
            link(Librbd.rbd_aio_write_zeroes$address(), Librbd.rbd_aio_write_zeroes$descriptor());
    private static final MethodHandle POLL =
            link(Librbd.rbd_poll_io_events$address(), Librbd.rbd_poll_io_events$descriptor());
    private static final MethodHandle TAG = link(Librbd.rbd_aio_get_arg$address(), Librbd.rbd_aio_get_arg$descriptor());
    private static final MethodHandle RESULT =
            link(Librbd.rbd_aio_get_return_value$address(), Librbd.rbd_aio_get_return_value$descriptor());
    private static final MethodHandle RELEASE =
            link(Librbd.rbd_aio_release$address(), Librbd.rbd_aio_release$descriptor());
    private static final MethodHandle MALLOC = Libc.link("malloc", FunctionDescriptor.of(JAVA_LONG, JAVA_LONG));
    private static final MethodHandle FREE = Libc.link("free", FunctionDescriptor.ofVoid(JAVA_LONG));

    private RbdAio() {}

    static MethodHandle link(MemorySegment function, FunctionDescriptor declared) {
        MemoryLayout[] arguments =
                declared.argumentLayouts().stream().map(RbdAio::plain).toArray(MemoryLayout[]::new);
        return Linker.nativeLinker()
                .downcallHandle(
                        function,
                        declared.returnLayout()
                                .map(result -> FunctionDescriptor.of(plain(result), arguments))
                                .orElseGet(() -> FunctionDescriptor.ofVoid(arguments)));
    }

    private static MemoryLayout plain(MemoryLayout layout) {
        return layout instanceof AddressLayout ? JAVA_LONG : layout;
    }

    /** Forces this class to link its calls now, since that is too slow for a reactor. */
    static void load() {}

    /** A progress callback that does nothing, because rbd_resize2 does not accept null. */
    static MemorySegment ignoreProgress() {
        FunctionDescriptor type = FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG, ADDRESS);
        return Linker.nativeLinker().upcallStub(MethodHandles.empty(type.toMethodType()), type, Arena.global());
    }

    /** Creates a completion without a callback. The call cannot fail. */
    static long create(long tag, MemorySegment scratch) {
        try {
            int _ = (int) CREATE.invokeExact(tag, 0L, scratch.address());
            return scratch.get(JAVA_LONG, 0);
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    /** Starts a call, and returns 0 or a negated errno. librbd copies a write's data before this returns. */
    static int start(Operation operation, long image, long offset, long length, long data, long completion) {
        try {
            return switch (operation) {
                case READ -> (int) READ.invokeExact(image, offset, length, data, completion);
                case WRITE -> (int) WRITE.invokeExact(image, offset, length, data, completion);
                case DISCARD -> (int) DISCARD.invokeExact(image, offset, length, completion);
                case WRITE_ZEROES -> (int) WRITE_ZEROES.invokeExact(image, offset, length, completion, 0, 0);
                case FLUSH -> -Errno.EINVAL;
            };
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    /** Fills the array with completions that have ended, and returns how many. */
    static int poll(long image, MemorySegment completions) {
        try {
            return (int) POLL.invokeExact(image, completions.address(), (int) (completions.byteSize() / Long.BYTES));
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static long tag(long completion) {
        try {
            return (long) TAG.invokeExact(completion);
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static long result(long completion) {
        try {
            return (long) RESULT.invokeExact(completion);
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static void release(long completion) {
        try {
            RELEASE.invokeExact(completion);
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static long malloc(long sizeBytes) {
        try {
            return (long) MALLOC.invokeExact(sizeBytes);
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static void free(long address) {
        try {
            FREE.invokeExact(address);
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }
}
