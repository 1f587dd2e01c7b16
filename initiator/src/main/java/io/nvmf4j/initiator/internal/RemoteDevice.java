package io.nvmf4j.initiator.internal;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.initiator.DeviceListener;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.IoQueue;
import io.nvmf4j.initiator.PathStatus;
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

    private final PathGroup group;
    private final Reactor control;
    private final PathGroup.SharedLane[] lanes;
    private final Staging staging;
    private final String name;
    private final Supplier<CompletableFuture<Void>> releaseThreads;
    private final AtomicBoolean closing = new AtomicBoolean();
    private final CompletableFuture<Void> closed = new CompletableFuture<>();

    /** The control reactor's. */
    private final List<RemoteQueue> queues = new ArrayList<>();

    /** Racy on purpose: any lane will do. */
    private int nextLane;

    RemoteDevice(PathGroup group, Supplier<CompletableFuture<Void>> releaseThreads) {
        super(group.threads.tuning.callbacks());
        this.group = group;
        this.control = group.threads.control;
        this.lanes = group.shared.toArray(PathGroup.SharedLane[]::new);
        this.staging = new Staging(group.staging());
        this.name = group.name().toString();
        this.releaseThreads = releaseThreads;
    }

    @Override
    public Shape geometry() {
        return group.shape;
    }

    @Override
    public List<PathStatus> paths() {
        return group.statuses;
    }

    /** The I/O queues that the blocking and future fronts now use on each path. */
    public int sharedQueueCount() {
        return group.linkedLanes;
    }

    @Override
    public void addListener(DeviceListener listener) {
        group.announcer.listeners.add(Objects.requireNonNull(listener));
    }

    @Override
    public void removeListener(DeviceListener listener) {
        group.announcer.listeners.remove(listener);
    }

    @Override
    public void acknowledgeCacheLoss() {
        group.ledger.acknowledge();
    }

    @Override
    public IoBuffer allocate(long sizeBytes) throws IOException {
        return Futures.await(
                allocateAsync(sizeBytes), "allocate a buffer", buffer -> Futures.detach(buffer.closeAsync()));
    }

    @SuppressWarnings("MustBeClosedChecker") // The buffer closes its arena.
    public CompletableFuture<Buffer> allocateAsync(long sizeBytes) {
        checkBufferSize(sizeBytes);
        return whileOpen(() -> group.memory.allocate(sizeBytes).thenApply(region -> {
            Arena arena = Arena.ofShared();
            return adopt(new Buffer(this, region, arena, region.segment().reinterpret(sizeBytes, arena, null)));
        }));
    }

    @Override
    public IoQueue openQueue(int depth) throws IOException {
        return Futures.await(openQueueAsync(depth), "open a queue", queue -> Futures.detach(queue.closeAsync()));
    }

    public CompletableFuture<RemoteQueue> openQueueAsync(int depth) {
        checkDepth(depth);
        return whileOpen(() -> RemoteQueue.open(this, group, depth).thenApply(queue -> {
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
                control.execute(group::stopWaiting);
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
            Futures.when(gate.shut(), _ -> control.execute(this::tearDown, closed::completeExceptionally));
        }
        return closed;
    }

    @Override
    public String toString() {
        return name;
    }

    @Override
    void execute(Request request) {
        assign(request, (int) Thread.currentThread().threadId()).call(request);
    }

    @Override
    void start(Request request) {
        assign(request, lanes.length == 1 ? 0 : nextLane++).submit(request);
    }

    @Override
    void beginFlush(Operation flush) {
        flush.flushNumber = group.ledger.beginFlush();
        flush.waitedNanos = 0;
    }

    @Override
    int bounce(Kind kind, long offsetBytes, MemorySegment memory) {
        long totalBytes = memory.byteSize();
        if (totalBytes == 0) {
            return Outcome.OK;
        } else if (totalBytes > Staging.MAX_PIECE_BYTES) {
            return copyInPieces(kind, offsetBytes, memory);
        }
        long stagedAt = staging.take((int) totalBytes);
        if (stagedAt == Staging.NONE) {
            return Outcome.INTERRUPTED;
        }
        Request request = stage(kind, offsetBytes, memory, stagedAt);
        execute(request);
        return unstage(request, memory);
    }

    @Override
    CompletableFuture<Void> release(Buffer buffer) {
        buffers.remove(buffer.segment().scope());
        // On a device that is closing, the region goes with all the others.
        return Futures.ended(whileOpen(() -> group.memory.free(Objects.requireNonNull(buffer.region))));
    }

    private Worker assign(Request request, int choice) {
        PathGroup.SharedLane lane = lanes[lanes.length == 1 ? 0 : Math.floorMod(choice, group.linkedLanes)];
        request.lane = lane.keeper().lane;
        return lane.worker();
    }

    /** A caller who holds pieces never waits for more, but for its own oldest, so callers cannot deadlock. */
    private int copyInPieces(Kind kind, long offsetBytes, MemorySegment memory) {
        Queue<Request> running = new ArrayDeque<>();
        int outcome = Outcome.OK;
        boolean anyDone = false;
        try {
            for (long begunBytes = 0;
                    !running.isEmpty() || (begunBytes < memory.byteSize() && outcome == Outcome.OK); ) {
                int lengthBytes = (int) Math.min(memory.byteSize() - begunBytes, Staging.MAX_PIECE_BYTES);
                boolean more = lengthBytes > 0 && outcome == Outcome.OK && running.size() < PIPELINE_DEPTH;
                long stagedAt = !more
                        ? Staging.NONE
                        : running.isEmpty() ? staging.take(lengthBytes) : staging.tryTake(lengthBytes);
                if (stagedAt != Staging.NONE) {
                    Request request =
                            stage(kind, offsetBytes + begunBytes, memory.asSlice(begunBytes, lengthBytes), stagedAt);
                    start(request);
                    running.add(request);
                    begunBytes += lengthBytes;
                } else if (running.isEmpty()) {
                    outcome = Outcome.INTERRUPTED;
                } else {
                    Request oldest = running.remove();
                    oldest.await();
                    anyDone |= oldest.outcome == Outcome.OK;
                    outcome = Outcome.merge(
                            outcome,
                            unstage(oldest, memory.asSlice(oldest.offsetBytes - offsetBytes, oldest.lengthBytes)));
                }
            }
        } finally {
            for (Request request : running) { // The user's memory became inaccessible halfway.
                request.await();
                staging.give(request.memoryOffsetBytes, (int) request.lengthBytes);
            }
        }
        return outcome != Outcome.OK && anyDone && kind.mutates ? outcome | Outcome.MAY_HAVE_WRITTEN : outcome;
    }

    private Request stage(Kind kind, long offsetBytes, MemorySegment piece, long stagedAt) {
        Request request = new Request(kind, offsetBytes, piece.byteSize());
        request.region = staging.region;
        request.memoryOffsetBytes = stagedAt;
        try {
            if (!kind.fills()) {
                MemorySegment.copy(piece, 0, staging.region.segment(), stagedAt, piece.byteSize());
            }
        } catch (RuntimeException | Error e) {
            staging.give(stagedAt, (int) piece.byteSize());
            throw e;
        }
        return request;
    }

    private int unstage(Request request, MemorySegment piece) {
        try {
            if (request.kind.fills() && request.outcome == Outcome.OK) {
                MemorySegment.copy(staging.region.segment(), request.memoryOffsetBytes, piece, 0, piece.byteSize());
            }
            return request.outcome;
        } finally {
            staging.give(request.memoryOffsetBytes, (int) request.lengthBytes);
        }
    }

    /** Runs a step on the control reactor, and keeps the device open until it ends. */
    private <T> CompletableFuture<T> whileOpen(Callable<CompletableFuture<T>> step) {
        return Futures.attempt(() -> {
            enter();
            return Futures.on(control, step).whenComplete((_, _) -> gate.exit());
        });
    }

    /** Called on the control reactor, once no call is inside. */
    private void tearDown() {
        CompletableFuture<Void> flushed = Futures.all(List.copyOf(queues).stream()
                        .map(RemoteQueue::closeAsync)
                        .toList())
                .thenCompose(_ -> flushIfDirty());
        CompletableFuture<Void> freed =
                Futures.andFinally(flushed, () -> group.disconnect().thenCompose(_ -> freeMemory()));
        Futures.when(Futures.andFinally(freed, releaseThreads), failure -> Futures.settle(closed, failure));
    }

    private CompletableFuture<Void> flushIfDirty() {
        if (!group.ledger.isDirty()) {
            return group.ledger.losses.isUnacknowledged()
                    ? CompletableFuture.failedFuture(failure(Kind.FLUSH, 0, 0, Outcome.CACHE_LOST))
                    : Futures.done();
        }
        CompletableFuture<Void> flushed = new CompletableFuture<>();
        Request request = new Request(Kind.FLUSH, 0, 0);
        request.whenFinished = () -> control.execute(() -> Futures.settle(
                flushed, request.outcome == Outcome.OK ? null : failure(Kind.FLUSH, 0, 0, request.outcome)));
        beginFlush(request);
        start(request);
        return flushed;
    }

    /** Closing an arena stops every thread for a moment, which is too slow for the control reactor. */
    private CompletableFuture<Void> freeMemory() {
        return Futures.offload(
                        group.threads.platform.blocking(),
                        control,
                        () -> buffers.values().removeIf(Buffer::revoke))
                .thenCompose(_ -> {
                    for (Buffer held : buffers.values()) {
                        Region region = Objects.requireNonNull(held.region);
                        group.memory.abandon(region);
                    }
                    return group.memory.freeAll();
                });
    }
}
