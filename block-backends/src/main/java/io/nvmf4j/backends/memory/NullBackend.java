package io.nvmf4j.backends.memory;

import java.lang.foreign.MemorySegment;

/** Drops what is written, and reads as zeroes. It has no state, so any thread may use it. */
public final class NullBackend extends InlineBackend {
    public NullBackend(long sizeBytes, int blockSize, boolean readOnly) {
        super("null device", "null:", sizeBytes, blockSize, readOnly);
    }

    @Override
    void load(long offsetBytes, MemorySegment into, long intoOffset, long lengthBytes) {
        zero(into, intoOffset, lengthBytes);
    }

    @Override
    void store(long offsetBytes, MemorySegment from, long fromOffset, long lengthBytes) {}

    @Override
    void clear(long offsetBytes, long lengthBytes) {}
}
