package io.nvmf4j.interop.host;

import static io.nvmf4j.interop.host.Fixtures.BLOCK;
import static io.nvmf4j.interop.host.Fixtures.until;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.initiator.BlockDevice;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;

/** A backend whose writes a test can stall or fail. It outlives its targets, so a restart finds the same disk. */
final class ScriptedDisk implements Backend {
    final AtomicInteger flushes = new AtomicInteger();
    final AtomicInteger writes = new AtomicInteger();
    volatile boolean failWrites;
    volatile boolean readOnly;
    volatile long sizeBytes;

    private final BlockDevice store = BlockDevice.inMemory(1L << 40, BLOCK);
    private final String identity = UUID.randomUUID().toString();
    private final AtomicReference<Stall> nextStall = new AtomicReference<>();

    /** Holds one write back until it is closed. */
    static final class Stall implements AutoCloseable {
        private final CompletableFuture<Void> arrived = new CompletableFuture<>();
        private final CompletableFuture<Void> released = new CompletableFuture<>();
        final CompletableFuture<Void> landed = new CompletableFuture<>();

        void awaitArrival() {
            until(arrived::isDone);
        }

        @Override
        public void close() {
            released.complete(null);
        }
    }

    ScriptedDisk(long sizeBytes) {
        this.sizeBytes = sizeBytes;
    }

    Stall stallNextWrite() {
        Stall stall = new Stall();
        nextStall.set(stall);
        return stall;
    }

    byte[] block(long offsetBytes) throws IOException {
        return Fixtures.read(store, offsetBytes, BLOCK);
    }

    @Override
    public long sizeBytes() {
        return sizeBytes;
    }

    @Override
    public int blockSize() {
        return BLOCK;
    }

    @Override
    public String identity() {
        return identity;
    }

    @Override
    public boolean readOnly() {
        return readOnly;
    }

    @Override
    public void read(long offsetBytes, MemorySegment into) throws IOException {
        store.read(offsetBytes, into);
    }

    @Override
    public void write(long offsetBytes, MemorySegment from) throws IOException {
        if (failWrites) {
            throw new IOException("the test fails this write");
        }
        writes.incrementAndGet();
        Stall stall = nextStall.getAndSet(null);
        if (stall != null) {
            stall.arrived.complete(null);
            stall.released.join();
        }
        store.write(offsetBytes, from);
        if (stall != null) {
            stall.landed.complete(null);
        }
    }

    @Override
    public void flush() {
        flushes.incrementAndGet();
    }
}
