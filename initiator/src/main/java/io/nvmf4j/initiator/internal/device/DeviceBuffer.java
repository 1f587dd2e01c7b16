package io.nvmf4j.initiator.internal.device;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.internal.model.IoType;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The implementation of {@link IoBuffer}. Thread-safe. The user sees the memory through an arena of its own. Closing
 * that arena invalidates every view of the memory before it is freed.
 */
public final class DeviceBuffer implements IoBuffer {
    final AbstractDevice device;

    /** Null on an in-memory device, where the arena owns the memory. */
    final @Nullable Region region;

    private final Arena arena;
    private final MemorySegment segment;
    private final long sizeBytes;
    private volatile BusyRanges[] tables = new BusyRanges[0];
    private volatile boolean closed;

    DeviceBuffer(AbstractDevice device, @Nullable Region region, Arena arena, MemorySegment segment) {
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
        return markClosed() ? device.release(this) : Futures.done();
    }

    boolean isClosed() {
        return closed;
    }

    /** Marks a range busy. A polled queue must check {@link #isClosed} again after a memory fence, before it sends. */
    BusyRanges markBusy(@Nullable PolledQueue owner, IoType type, long offsetBytes, long lengthBytes) {
        if (closed) {
            throw new IllegalStateException("the buffer is closed");
        }
        BusyRanges[] all = tables;
        for (BusyRanges table : all) {
            if (table.owner == owner) {
                table.markBusy(all, type, offsetBytes, lengthBytes);
                return table;
            }
        }
        addTable(owner);
        return markBusy(owner, type, offsetBytes, lengthBytes);
    }

    /** Marks a range busy for the blocking or the future API. */
    synchronized void markBusyShared(HandedOffRequest request, long offsetBytes) {
        request.use(markBusy(null, request.type, offsetBytes, request.lengthBytes), offsetBytes);
    }

    static void releaseShared(HandedOffRequest request) {
        BusyRanges busy = request.busy;
        if (busy != null) {
            synchronized (busy.buffer) {
                busy.release(request);
            }
        }
    }

    /** Closes the buffer of a device that has no I/O left. Returns false if a user's native call still holds it. */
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
        BusyRanges added = new BusyRanges(this, owner, device.geometry().blockSize());
        tables = Stream.concat(Arrays.stream(tables).filter(table -> !table.isRetired()), Stream.of(added))
                .toArray(BusyRanges[]::new);
    }

    private synchronized boolean markClosed() {
        if (closed) {
            return false;
        }
        requireIdle();
        // If a queue marks a range right now, either the second check sees it, or the queue sees this flag in time.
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
        if (Arrays.stream(tables).anyMatch(BusyRanges::isBusy)) {
            throw new IllegalStateException("the buffer is busy: close it once its operations have ended");
        }
    }
}
