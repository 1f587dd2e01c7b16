package io.nvmf4j.cli;

import io.nvmf4j.backends.Backend;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.BitSet;
import java.util.UUID;

/** A disk that tests can look into, and subclass to misbehave. Thread-safe. */
public class ArrayBackend implements Backend {
    private final String identity = UUID.randomUUID().toString();
    private final byte[] bytes;
    private final BitSet blocksRead = new BitSet();
    private final BitSet blocksWritten = new BitSet();
    private boolean dirty;

    public ArrayBackend(byte[] bytes) {
        this.bytes = bytes.clone();
    }

    public synchronized byte[] bytes() {
        return bytes.clone();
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
        return bytes.length;
    }

    @Override
    public int blockSize() {
        return 4096;
    }

    @Override
    public String identity() {
        return identity;
    }

    @Override
    public synchronized void read(long offsetBytes, MemorySegment into) throws IOException {
        into.copyFrom(MemorySegment.ofArray(bytes).asSlice(offsetBytes, into.byteSize()));
        blocksRead.set((int) offsetBytes / 4096, (int) (offsetBytes + into.byteSize()) / 4096);
    }

    @Override
    public synchronized void write(long offsetBytes, MemorySegment from) throws IOException {
        MemorySegment.ofArray(bytes).asSlice(offsetBytes).copyFrom(from);
        blocksWritten.set((int) offsetBytes / 4096, (int) (offsetBytes + from.byteSize()) / 4096);
        dirty = true;
    }

    @Override
    public synchronized void flush() throws IOException {
        dirty = false;
    }
}
