package io.nvmf4j.backends;

import java.io.IOException;
import java.lang.foreign.MemorySegment;

/** The least that a user would write. */
public class ArrayBackend implements Backend {
    private final MemorySegment bytes;
    private final int blockSize;

    public ArrayBackend(int sizeBytes, int blockSize) {
        this.bytes = MemorySegment.ofArray(new byte[sizeBytes]);
        this.blockSize = blockSize;
    }

    @Override
    public long sizeBytes() {
        return bytes.byteSize();
    }

    @Override
    public int blockSize() {
        return blockSize;
    }

    @Override
    public String identity() {
        return "array";
    }

    @Override
    public void read(long offsetBytes, MemorySegment into) throws IOException {
        MemorySegment.copy(bytes, offsetBytes, into, 0, into.byteSize());
    }

    @Override
    public void write(long offsetBytes, MemorySegment from) throws IOException {
        MemorySegment.copy(from, 0, bytes, offsetBytes, from.byteSize());
    }

    @Override
    public void flush() throws IOException {}
}
