package io.nvmf4j.backends.testkit;

import io.nvmf4j.backends.Backend;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.BitSet;
import java.util.UUID;

/** A user's backend on the heap, which tests can inspect, and subclass to misbehave. Thread-safe. */
public class ArrayBackend implements Backend {
    private final String identity = UUID.randomUUID().toString();
    private final MemorySegment bytes;
    private final int blockSize;
    private final BitSet blocksRead = new BitSet();
    private final BitSet blocksWritten = new BitSet();
    private boolean dirty;

    public ArrayBackend(int sizeBytes, int blockSize) {
        this.bytes = MemorySegment.ofArray(new byte[sizeBytes]);
        this.blockSize = blockSize;
    }

    /** A disk with these contents, in blocks of 4096 bytes. */
    public ArrayBackend(byte[] contents) {
        this(contents.length, 4096);
        bytes.copyFrom(MemorySegment.ofArray(contents));
    }

    public synchronized byte[] bytes() {
        return bytes.toArray(ValueLayout.JAVA_BYTE);
    }

    public synchronized boolean dirty() {
        return dirty;
    }

    public synchronized BitSet blocksRead() {
        return (BitSet) blocksRead.clone();
    }

    public synchronized BitSet blocksWritten() {
        return (BitSet) blocksWritten.clone();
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
        return identity;
    }

    @Override
    public void read(long offsetBytes, MemorySegment into) throws IOException {
        MemorySegment.copy(bytes, offsetBytes, into, 0, into.byteSize());
        synchronized (this) {
            blocksRead.set((int) offsetBytes / blockSize, (int) (offsetBytes + into.byteSize()) / blockSize);
        }
    }

    @Override
    public void write(long offsetBytes, MemorySegment from) throws IOException {
        MemorySegment.copy(from, 0, bytes, offsetBytes, from.byteSize());
        synchronized (this) {
            blocksWritten.set((int) offsetBytes / blockSize, (int) (offsetBytes + from.byteSize()) / blockSize);
            dirty = true;
        }
    }

    @Override
    public void flush() throws IOException {
        synchronized (this) {
            dirty = false;
        }
    }
}
