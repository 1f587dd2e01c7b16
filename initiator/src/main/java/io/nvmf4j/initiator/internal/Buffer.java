package io.nvmf4j.initiator.internal;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.initiator.IoBuffer;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The one implementation of {@link IoBuffer}. Thread-safe. The user sees the memory through an arena of its own, whose
 * closing ends every view of it before the memory is freed.
 */
public final class Buffer implements IoBuffer {
    final Device device;

    /** Null on an in-memory device, where the arena owns the memory. */
    final @Nullable Region region;

    private final Arena arena;
    private final MemorySegment segment;
    private final long sizeBytes;
    private volatile Claims[] tables = new Claims[0];
    private volatile boolean closed;

    Buffer(Device device, @Nullable Region region, Arena arena, MemorySegment segment) {
        this.device = device;
        this.region = region;
        this.arena = arena;
        this.segment = segment;
        this.sizeBytes = segment.byteSize();
    }

    @Override
    public MemorySegment segment() {
        return segment;
    }

    @Override
    public long sizeBytes() {
        return sizeBytes;
    }

    @Override
    public void close() {
        closeAsync().join();
    }

    /** As {@link #close}; the future completes when the memory is given back, and never fails. */
    public CompletableFuture<Void> closeAsync() {
        return shut() ? device.release(this) : Futures.done();
    }

    boolean isClosed() {
        return closed;
    }

    /** Claims a range for a polled queue, which must check {@link #isClosed} again after a fence, before it sends. */
    Claims claim(@Nullable PolledQueue owner, Kind kind, long offsetBytes, long lengthBytes) {
        if (closed) {
            throw new IllegalStateException("the buffer is closed");
        }
        Claims[] all = tables;
        for (Claims table : all) {
            if (table.owner == owner) {
                table.claim(all, kind, offsetBytes, lengthBytes);
                return table;
            }
        }
        addTable(owner);
        return claim(owner, kind, offsetBytes, lengthBytes);
    }

    /** Claims a range for the blocking or the future front. */
    synchronized void claimShared(Request request, long offsetBytes) {
        request.use(claim(null, request.kind, offsetBytes, request.lengthBytes), offsetBytes);
    }

    static void releaseShared(Request request) {
        Claims claims = request.claims;
        if (claims != null) {
            synchronized (claims.buffer) {
                claims.release(request);
            }
        }
    }

    /** Closes the buffer for a device that has no I/O left. False if the user's own native call still holds it. */
    synchronized boolean revoke() {
        try {
            if (segment.scope().isAlive()) {
                arena.close();
            }
            closed = true;
            return true;
        } catch (IllegalStateException e) {
            return false;
        }
    }

    private synchronized void addTable(@Nullable PolledQueue owner) {
        Claims added = new Claims(this, owner, device.geometry().blockSize());
        tables = Stream.concat(Arrays.stream(tables).filter(table -> !table.isRetired()), Stream.of(added))
                .toArray(Claims[]::new);
    }

    private synchronized boolean shut() {
        if (closed) {
            return false;
        }
        requireIdle();
        // A queue that claims right now either is seen by the second look, or sees the flag before it sends.
        closed = true;
        try {
            VarHandle.fullFence();
            requireIdle();
            arena.close();
        } catch (IllegalStateException e) {
            closed = false;
            throw e;
        }
        return true;
    }

    private void requireIdle() {
        if (Arrays.stream(tables).anyMatch(Claims::isBusy)) {
            throw new IllegalStateException("the buffer is busy: close it once its operations have ended");
        }
    }
}
