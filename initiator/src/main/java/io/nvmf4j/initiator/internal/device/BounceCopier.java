package io.nvmf4j.initiator.internal.device;

import io.nvmf4j.initiator.internal.model.IoType;
import io.nvmf4j.initiator.internal.model.Outcome;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.Queue;

/** Runs blocking calls on memory that is not registered, by copying their data through bounce buffers. Thread-safe. */
record BounceCopier(BounceBufferPool pool, SharedChannels channels) {
    /** How many pieces of one long transfer are outstanding at once. */
    private static final int PIPELINE_DEPTH = 16;

    /** Returns the {@link Outcome}. */
    int transfer(IoType type, long offsetBytes, MemorySegment memory) {
        long totalBytes = memory.byteSize();
        if (totalBytes == 0) {
            return Outcome.OK;
        } else if (totalBytes > BounceBufferPool.MAX_PIECE_BYTES) {
            return copyInPieces(type, offsetBytes, memory);
        }
        long bounceOffset = pool.acquire((int) totalBytes);
        if (bounceOffset == BounceBufferPool.NONE) {
            return Outcome.INTERRUPTED;
        }
        HandedOffRequest request = copyIn(type, offsetBytes, memory, bounceOffset);
        channels.execute(request);
        return copyOut(request, memory);
    }

    /** To avoid deadlock, a caller that holds pieces waits only for its own oldest request, never for the pool. */
    private int copyInPieces(IoType type, long offsetBytes, MemorySegment memory) {
        Queue<HandedOffRequest> running = new ArrayDeque<>();
        int outcome = Outcome.OK;
        boolean anyDone = false;
        try {
            for (long begunBytes = 0;
                    !running.isEmpty() || (begunBytes < memory.byteSize() && outcome == Outcome.OK); ) {
                int lengthBytes = (int) Math.min(memory.byteSize() - begunBytes, BounceBufferPool.MAX_PIECE_BYTES);
                boolean more = lengthBytes > 0 && outcome == Outcome.OK && running.size() < PIPELINE_DEPTH;
                long bounceOffset = !more
                        ? BounceBufferPool.NONE
                        : running.isEmpty() ? pool.acquire(lengthBytes) : pool.tryAcquire(lengthBytes);
                if (bounceOffset != BounceBufferPool.NONE) {
                    HandedOffRequest request = copyIn(
                            type, offsetBytes + begunBytes, memory.asSlice(begunBytes, lengthBytes), bounceOffset);
                    channels.start(request);
                    running.add(request);
                    begunBytes += lengthBytes;
                } else if (running.isEmpty()) {
                    outcome = Outcome.INTERRUPTED;
                } else {
                    HandedOffRequest oldest = running.remove();
                    oldest.await();
                    anyDone |= oldest.outcome == Outcome.OK;
                    outcome = Outcome.merge(
                            outcome,
                            copyOut(oldest, memory.asSlice(oldest.offsetBytes - offsetBytes, oldest.lengthBytes)));
                }
            }
        } finally {
            for (HandedOffRequest request : running) { // The user's memory became inaccessible halfway.
                request.await();
                pool.release(request.memoryOffsetBytes, (int) request.lengthBytes);
            }
        }
        return outcome != Outcome.OK && anyDone && type.mutates ? outcome | Outcome.MAY_HAVE_WRITTEN : outcome;
    }

    private HandedOffRequest copyIn(IoType type, long offsetBytes, MemorySegment piece, long bounceOffset) {
        HandedOffRequest request = new HandedOffRequest(type, offsetBytes, piece.byteSize());
        request.region = pool.region;
        request.memoryOffsetBytes = bounceOffset;
        try {
            if (!type.fillsMemory()) {
                MemorySegment.copy(piece, 0, pool.region.segment(), bounceOffset, piece.byteSize());
            }
        } catch (RuntimeException | Error e) {
            pool.release(bounceOffset, (int) piece.byteSize());
            throw e;
        }
        return request;
    }

    private int copyOut(HandedOffRequest request, MemorySegment piece) {
        try {
            if (request.type.fillsMemory() && request.outcome == Outcome.OK) {
                MemorySegment.copy(pool.region.segment(), request.memoryOffsetBytes, piece, 0, piece.byteSize());
            }
            return request.outcome;
        } finally {
            pool.release(request.memoryOffsetBytes, (int) request.lengthBytes);
        }
    }
}
