package io.nvmf4j.initiator.internal.device;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.initiator.DeviceListener;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.IoQueue;
import io.nvmf4j.initiator.PathStatus;
import io.nvmf4j.initiator.internal.io.IoRequest;
import io.nvmf4j.initiator.internal.model.DeviceGeometry;
import io.nvmf4j.initiator.internal.model.IoType;
import io.nvmf4j.initiator.internal.model.Outcome;
import io.nvmf4j.initiator.internal.multipath.MultipathNamespace;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;

/**
 * A device on a target, as its users' threads see it. Thread-safe. The methods that return futures never block, and the
 * blocking ones merely wait for them.
 */
public final class RemoteDevice extends ClusterDevice {
    /** The pieces of one copied transfer that are under way at once. */
    private static final int PIPELINE_DEPTH = 16;

    private final MultipathNamespace multipath;
    private final Reactor control;
    private final MultipathNamespace.SharedLane[] lanes;
    private final BounceBufferPool bounceBuffers;
    private final String name;
    private final Supplier<CompletableFuture<Void>> releaseReactors;
    private final AtomicBoolean closing = new AtomicBoolean();
    private final CompletableFuture<Void> closed = new CompletableFuture<>();

    /** The control reactor's. */
    private final List<RemoteQueue> queues = new ArrayList<>();

    /** Racy on purpose: any lane will do. */
    private int nextLane;

    RemoteDevice(MultipathNamespace multipath, Supplier<CompletableFuture<Void>> releaseReactors) {
        super(multipath.threads.tuning.callbacks());
        this.multipath = multipath;
        this.control = multipath.threads.control;
        this.lanes = multipath.shared.toArray(MultipathNamespace.SharedLane[]::new);
        this.bounceBuffers = new BounceBufferPool(multipath.staging());
        this.name = multipath.name().toString();
        this.releaseReactors = releaseReactors;
    }

    @Override
    public DeviceGeometry geometry() {
        return multipath.geometry;
    }

    @Override
    public List<PathStatus> paths() {
        return multipath.statuses;
    }

    /** The I/O queues that the blocking and future fronts now use on each path. */
    public int sharedQueueCount() {
        return multipath.linkedLanes;
    }

    @Override
    public void addListener(DeviceListener listener) {
        multipath.notifier.listeners.add(Objects.requireNonNull(listener));
    }

    @Override
    public void removeListener(DeviceListener listener) {
        multipath.notifier.listeners.remove(listener);
    }

    @Override
    public void acknowledgeCacheLoss() {
        multipath.unflushedWrites.acknowledge();
    }

    @Override
    public IoBuffer allocate(long sizeBytes) throws IOException {
        return Futures.await(
                allocateAsync(sizeBytes), "allocate a buffer", buffer -> Futures.detach(buffer.closeAsync()));
    }

    @SuppressWarnings("MustBeClosedChecker") // The buffer closes its arena.
    public CompletableFuture<DeviceBuffer> allocateAsync(long sizeBytes) {
        checkBufferSize(sizeBytes);
        return whileOpen(() -> multipath.memory.allocate(sizeBytes).thenApply(region -> {
            Arena arena = Arena.ofShared();
            return track(new DeviceBuffer(this, region, arena, region.segment().reinterpret(sizeBytes, arena, null)));
        }));
    }

    @Override
    public IoQueue openQueue(int depth) throws IOException {
        return Futures.await(openQueueAsync(depth), "open a queue", queue -> Futures.detach(queue.closeAsync()));
    }

    public CompletableFuture<RemoteQueue> openQueueAsync(int depth) {
        checkDepth(depth);
        return whileOpen(() -> RemoteQueue.open(this, multipath, depth).thenApply(queue -> {
            queues.add(queue);
            Futures.when(queue.ended, _ -> queues.remove(queue));
            return queue;
        }));
    }

    /** An interrupt ends the waiting for a path, so that what is pending or unflushed fails. */
    @Override
    public void close() throws IOException {
        boolean first = !closing.get();
        CompletableFuture<Void> result = closeAsync();
        boolean interrupted = false;
        while (!result.isDone()) {
            try {
                Futures.ended(result).get();
            } catch (InterruptedException | ExecutionException e) {
                interrupted = true;
                control.execute(multipath::stopWaiting);
            }
        }
        completer.awaitResults();
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
        if (first && result.isCompletedExceptionally()) {
            throw result.exceptionNow() instanceof IOException failure
                    ? (IOException) failure.fillInStackTrace()
                    : new IOException("cannot close " + name, result.exceptionNow());
        }
    }

    public CompletableFuture<Void> closeAsync() {
        if (closing.compareAndSet(false, true)) {
            Futures.when(calls.close(), _ -> control.execute(this::tearDown, closed::completeExceptionally));
        }
        return closed;
    }

    @Override
    public String toString() {
        return name;
    }

    @Override
    void execute(HandedOffRequest request) {
        assign(request, (int) Thread.currentThread().threadId()).call(request);
    }

    @Override
    void start(HandedOffRequest request) {
        assign(request, lanes.length == 1 ? 0 : nextLane++).submit(request);
    }

    @Override
    void beginFlush(IoRequest flush) {
        flush.flushNumber = multipath.unflushedWrites.beginFlush();
        flush.waitedNanos = 0;
    }

    @Override
    int bounce(IoType type, long offsetBytes, MemorySegment memory) {
        long totalBytes = memory.byteSize();
        if (totalBytes == 0) {
            return Outcome.OK;
        } else if (totalBytes > BounceBufferPool.MAX_PIECE_BYTES) {
            return copyInPieces(type, offsetBytes, memory);
        }
        long bounceOffset = bounceBuffers.acquire((int) totalBytes);
        if (bounceOffset == BounceBufferPool.NONE) {
            return Outcome.INTERRUPTED;
        }
        HandedOffRequest request = copyIn(type, offsetBytes, memory, bounceOffset);
        execute(request);
        return copyOut(request, memory);
    }

    @Override
    CompletableFuture<Void> release(DeviceBuffer buffer) {
        buffers.remove(buffer.segment().scope());
        // On a device that is closing, the region goes with all the others.
        return Futures.ended(whileOpen(() -> multipath.memory.free(Objects.requireNonNull(buffer.region))));
    }

    private IoReactor assign(HandedOffRequest request, int choice) {
        MultipathNamespace.SharedLane channel =
                lanes[lanes.length == 1 ? 0 : Math.floorMod(choice, multipath.linkedLanes)];
        request.channel = channel.keeper().channel;
        return channel.worker();
    }

    /** A caller who holds pieces never waits for more, but for its own oldest, so callers cannot deadlock. */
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
                        : running.isEmpty()
                                ? bounceBuffers.acquire(lengthBytes)
                                : bounceBuffers.tryAcquire(lengthBytes);
                if (bounceOffset != BounceBufferPool.NONE) {
                    HandedOffRequest request = copyIn(
                            type, offsetBytes + begunBytes, memory.asSlice(begunBytes, lengthBytes), bounceOffset);
                    start(request);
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
                bounceBuffers.release(request.memoryOffsetBytes, (int) request.lengthBytes);
            }
        }
        return outcome != Outcome.OK && anyDone && type.mutates ? outcome | Outcome.MAY_HAVE_WRITTEN : outcome;
    }

    private HandedOffRequest copyIn(IoType type, long offsetBytes, MemorySegment piece, long bounceOffset) {
        HandedOffRequest request = new HandedOffRequest(type, offsetBytes, piece.byteSize());
        request.region = bounceBuffers.region;
        request.memoryOffsetBytes = bounceOffset;
        try {
            if (!type.fillsMemory()) {
                MemorySegment.copy(piece, 0, bounceBuffers.region.segment(), bounceOffset, piece.byteSize());
            }
        } catch (RuntimeException | Error e) {
            bounceBuffers.release(bounceOffset, (int) piece.byteSize());
            throw e;
        }
        return request;
    }

    private int copyOut(HandedOffRequest request, MemorySegment piece) {
        try {
            if (request.type.fillsMemory() && request.outcome == Outcome.OK) {
                MemorySegment.copy(
                        bounceBuffers.region.segment(), request.memoryOffsetBytes, piece, 0, piece.byteSize());
            }
            return request.outcome;
        } finally {
            bounceBuffers.release(request.memoryOffsetBytes, (int) request.lengthBytes);
        }
    }

    /** Runs a step on the control reactor, and keeps the device open until it ends. */
    private <T> CompletableFuture<T> whileOpen(Callable<CompletableFuture<T>> step) {
        return Futures.attempt(() -> {
            enter();
            return Futures.on(control, step).whenComplete((_, _) -> calls.exit());
        });
    }

    /** Called on the control reactor, once no call is inside. */
    private void tearDown() {
        CompletableFuture<Void> flushed = Futures.all(List.copyOf(queues).stream()
                        .map(RemoteQueue::closeAsync)
                        .toList())
                .thenCompose(_ -> flushIfDirty());
        CompletableFuture<Void> freed =
                Futures.andFinally(flushed, () -> multipath.disconnect().thenCompose(_ -> freeMemory()));
        Futures.when(Futures.andFinally(freed, releaseReactors), failure -> Futures.settle(closed, failure));
    }

    private CompletableFuture<Void> flushIfDirty() {
        if (!multipath.unflushedWrites.isDirty()) {
            return multipath.unflushedWrites.losses.isUnacknowledged()
                    ? CompletableFuture.failedFuture(failure(IoType.FLUSH, 0, 0, Outcome.CACHE_LOST))
                    : Futures.done();
        }
        CompletableFuture<Void> flushed = new CompletableFuture<>();
        HandedOffRequest request = new HandedOffRequest(IoType.FLUSH, 0, 0);
        request.whenFinished = () -> control.execute(() -> Futures.settle(
                flushed, request.outcome == Outcome.OK ? null : failure(IoType.FLUSH, 0, 0, request.outcome)));
        beginFlush(request);
        start(request);
        return flushed;
    }

    /** Closing an arena stops every thread for a moment, which is too slow for the control reactor. */
    private CompletableFuture<Void> freeMemory() {
        return Futures.offload(
                        multipath.threads.platform.blocking(),
                        control,
                        () -> buffers.values().removeIf(DeviceBuffer::revoke))
                .thenCompose(_ -> {
                    for (DeviceBuffer held : buffers.values()) {
                        Region region = Objects.requireNonNull(held.region);
                        multipath.memory.abandon(region);
                    }
                    return multipath.memory.freeAll();
                });
    }
}
