package io.nvmf4j.backends.memory;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.core.memory.Span;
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
    /** Up to 64 KiB on aarch64. There madvise would round a shorter range up, and drop neighbouring data. */
    static final long PAGE_BYTES = Libc.call("getpagesize");

    private final Arena arena = Arena.ofShared();
    private final MemorySegment memory;

    public MemoryBackend(long sizeBytes, int blockSize, boolean readOnly) {
        super("memory:", sizeBytes, blockSize, readOnly);
        long address = Libc.mmap(0, sizeBytes, READ_WRITE, PRIVATE_ANONYMOUS_UNRESERVED, -1, 0);
        if (address < 0) {
            throw new IllegalArgumentException("cannot map " + Text.bytes(sizeBytes) + " of memory ("
                    + Errno.describe((int) -address) + "): choose a smaller size");
        }
        this.memory =
                MemorySegment.ofAddress(address).reinterpret(sizeBytes, arena, _ -> Libc.munmap(address, sizeBytes));
    }

    @Override
    public void read(long offsetBytes, MemorySegment into) throws IOException {
        checkRead(offsetBytes, into.byteSize());
        MemorySegment.copy(memory, offsetBytes, into, 0, into.byteSize());
    }

    @Override
    public void write(long offsetBytes, MemorySegment from) throws IOException {
        checkWrite(offsetBytes, from.byteSize());
        MemorySegment.copy(from, 0, memory, offsetBytes, from.byteSize());
    }

    @Override
    public void writeZeroes(long offsetBytes, long lengthBytes) throws IOException {
        checkWrite(offsetBytes, lengthBytes);
        release(offsetBytes, lengthBytes);
    }

    @Override
    int run(BackendRequest request) {
        try {
            perform(request);
            return 0;
        } catch (IllegalStateException closed) {
            return Errno.ENODEV;
        }
    }

    @Override
    public synchronized void close() {
        if (arena.scope().isAlive()) {
            arena.close();
        }
    }

    @Override
    public String toString() {
        return describe("memory");
    }

    /** Where the disk is mapped. */
    long address() {
        return memory.address();
    }

    private void perform(BackendRequest request) {
        Span data = request.data;
        long offsetBytes = request.offsetBytes;
        switch (request.operation) {
            case READ ->
                MemorySegment.copy(
                        memory, offsetBytes, data.region().segment(), data.offsetBytes(), data.lengthBytes());
            case WRITE ->
                MemorySegment.copy(
                        data.region().segment(), data.offsetBytes(), memory, offsetBytes, data.lengthBytes());
            case DISCARD, WRITE_ZEROES -> release(offsetBytes, request.lengthBytes);
            case FLUSH -> {}
        }
    }

    @Override
    void checkRead(long offsetBytes, long lengthBytes) throws IOException {
        super.checkRead(offsetBytes, lengthBytes);
        if (!arena.scope().isAlive()) {
            throw new IOException("the memory backend is closed");
        }
    }

    /** Zeroes the range, and gives its whole pages back to the system. */
    private void release(long offsetBytes, long lengthBytes) {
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
