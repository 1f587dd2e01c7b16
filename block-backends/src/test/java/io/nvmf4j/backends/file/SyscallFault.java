package io.nvmf4j.backends.file;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.os.Architecture;
import io.nvmf4j.core.os.Libc;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.function.Executable;

/**
 * Makes the kernel fail a system call, with a seccomp filter as a container would. The filter binds one new thread and
 * the threads that it starts, and ends with them.
 */
enum SyscallFault {
    OPENAT(257, 56),
    PREAD(17, 67),
    PWRITE(18, 68),
    SYNCFS(306, 267),
    FDATASYNC(75, 83),
    FALLOCATE(285, 47),
    IO_SETUP(206, 0),
    IO_SUBMIT(209, 2),
    IO_URING_SETUP(425, 425),
    IO_URING_ENTER(426, 426),
    IO_URING_REGISTER(427, 427);

    private static final long LOAD_WORD = 0x20;
    private static final long SKIP_ONE_UNLESS_EQUAL = 0x15 | 1 << 24;
    private static final long RETURN = 0x06;
    private static final long ERRNO = 0x5_0000;
    private static final long ALLOW = 0x7fff_0000;
    private static final int PR_SET_SECCOMP = 22;
    private static final int PR_SET_NO_NEW_PRIVS = 38;
    private static final long SECCOMP_MODE_FILTER = 2;
    private static final MethodHandle PRCTL = Libc.link(
            "prctl",
            FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG),
            Linker.Option.firstVariadicArg(1));

    private final long number;

    SyscallFault(int x86, int aarch64) {
        number = Architecture.select(x86, aarch64);
    }

    void failWith(int errno, Executable body) throws Throwable {
        AtomicReference<Throwable> failure = new AtomicReference<>();
        Thread.ofPlatform()
                .start(() -> {
                    try {
                        install(errno);
                        body.execute();
                    } catch (Throwable e) {
                        failure.set(e);
                    }
                })
                .join();
        if (failure.get() != null) {
            throw failure.get();
        }
    }

    private void install(int errno) throws Throwable {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment filter = arena.allocateFrom(
                    JAVA_LONG,
                    LOAD_WORD,
                    SKIP_ONE_UNLESS_EQUAL | number << 32,
                    RETURN | (ERRNO | errno) << 32,
                    RETURN | ALLOW << 32);
            MemorySegment program = arena.allocateFrom(JAVA_LONG, 4, filter.address());
            assertThat((int) PRCTL.invokeExact(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L))
                    .isZero();
            assertThat((int) PRCTL.invokeExact(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program.address(), 0L, 0L))
                    .isZero();
        }
    }
}
