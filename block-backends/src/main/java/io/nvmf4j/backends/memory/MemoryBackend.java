package io.nvmf4j.backends.memory;

import static io.nvmf4j.core.os.Libc.PAGE_BYTES;
import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;

/**
 * A disk in anonymous memory, which any thread may use. The mapping belongs to a shared arena, so use after close is an
 * error and never a crash.
 */
public final class MemoryBackend extends InlineBackend {
    private static final int READ_WRITE = 0x3;
    private static final int PRIVATE_ANONYMOUS_UNRESERVED = 0x4022;
    private static final int MADV_DONTNEED = 4;
    private static final MethodHandle MADVISE =
            Libc.link("madvise", FunctionDescriptor.of(JAVA_INT, ADDRESS, JAVA_LONG, JAVA_INT));

    private final Arena arena = Arena.ofShared();
    final MemorySegment memory;

    public MemoryBackend(long sizeBytes, int blockSize, boolean readOnly) {
        super("memory", "memory:", sizeBytes, blockSize, readOnly);
        long address = Libc.mmap(0, sizeBytes, READ_WRITE, PRIVATE_ANONYMOUS_UNRESERVED, -1, 0);
        if (address < 0) {
            throw new IllegalArgumentException("cannot map " + Text.bytes(sizeBytes) + " of memory ("
                    + Errno.describe((int) -address) + "): choose a smaller size");
        }
        this.memory =
                MemorySegment.ofAddress(address).reinterpret(sizeBytes, arena, _ -> Libc.munmap(address, sizeBytes));
    }

    @Override
    void load(long offsetBytes, MemorySegment into, long intoOffset, long lengthBytes) {
        MemorySegment.copy(memory, offsetBytes, into, intoOffset, lengthBytes);
    }

    @Override
    void store(long offsetBytes, MemorySegment from, long fromOffset, long lengthBytes) {
        MemorySegment.copy(from, fromOffset, memory, offsetBytes, lengthBytes);
    }

    @Override
    public synchronized void close() {
        if (arena.scope().isAlive()) {
            arena.close();
        }
    }

    @Override
    void checkRead(long offsetBytes, long lengthBytes) throws IOException {
        super.checkRead(offsetBytes, lengthBytes);
        if (!arena.scope().isAlive()) {
            throw new IOException("the memory backend is closed");
        }
    }

    /** Zeroes the range, and gives its whole pages back. Given part of a page, madvise would drop all of it. */
    @Override
    void clear(long offsetBytes, long lengthBytes) {
        long end = offsetBytes + lengthBytes;
        long pagesStart = offsetBytes + PAGE_BYTES - 1 & -PAGE_BYTES;
        long pagesEnd = end & -PAGE_BYTES;
        if (pagesStart < pagesEnd && drop(memory.asSlice(pagesStart, pagesEnd - pagesStart))) {
            zero(memory, offsetBytes, pagesStart - offsetBytes);
            zero(memory, pagesEnd, end - pagesEnd);
        } else {
            zero(memory, offsetBytes, lengthBytes);
        }
    }

    /** The pages are passed as a segment, so they cannot be unmapped during the call. It fails on locked memory. */
    private static boolean drop(MemorySegment pages) {
        try {
            return (int) MADVISE.invokeExact(pages, pages.byteSize(), MADV_DONTNEED) == 0;
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }
}
