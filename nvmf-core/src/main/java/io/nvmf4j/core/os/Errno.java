package io.nvmf4j.core.os;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.lang.foreign.Arena;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout.PathElement;
import java.lang.foreign.MemorySegment;

/** Receives the errno of a native call. Only one thread at a time may use it, so each owner makes its own. */
public final class Errno {
    public static final int EPERM = 1;
    public static final int ENOENT = 2;
    public static final int EINTR = 4;
    public static final int EIO = 5;
    public static final int EAGAIN = 11;
    public static final int ENOMEM = 12;
    public static final int EACCES = 13;
    public static final int EBUSY = 16;
    public static final int ENODEV = 19;
    public static final int EINVAL = 22;
    public static final int EMFILE = 24;
    public static final int EFBIG = 27;
    public static final int ENOSPC = 28;
    public static final int EROFS = 30;
    public static final int EPIPE = 32;
    public static final int ENOSYS = 38;
    public static final int EOPNOTSUPP = 95;
    public static final int EADDRINUSE = 98;
    public static final int EADDRNOTAVAIL = 99;
    public static final int ENETUNREACH = 101;
    public static final int ECONNRESET = 104;
    public static final int ETIMEDOUT = 110;
    public static final int ECONNREFUSED = 111;
    public static final int EHOSTUNREACH = 113;
    public static final int EINPROGRESS = 115;
    public static final int EDQUOT = 122;

    /** Link a call with this, and pass {@link #state()} as its first argument. */
    public static final Linker.Option CAPTURE = Linker.Option.captureCallState("errno");

    private static final long OFFSET = Linker.Option.captureStateLayout().byteOffset(PathElement.groupElement("errno"));

    private final MemorySegment state;

    public Errno() {
        this(Arena.ofAuto());
    }

    Errno(Arena arena) {
        state = arena.allocate(Linker.Option.captureStateLayout());
    }

    public MemorySegment state() {
        return state;
    }

    public int value() {
        return state.get(JAVA_INT, OFFSET);
    }

    /** Folds errno into a call's result, as the kernel does: a failure becomes the negated error number. */
    public long fold(long result) {
        return result == -1 ? -value() : result;
    }

    public int fold(int result) {
        return result == -1 ? -value() : result;
    }

    /** Returns a result from {@link #fold} if it is not negative, and otherwise throws its error. */
    public static int check(int result, String attempt) throws ErrnoException {
        if (result < 0) {
            throw new ErrnoException(attempt, -result);
        }
        return result;
    }

    /** The C library's message for an error number. */
    public static String describe(int number) {
        return Libc.MEMORY.getString(Libc.callLong("strerror", number));
    }
}
