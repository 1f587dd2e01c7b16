package io.nvmf4j.initiator.internal.device;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.HostSession.RdmaPort;
import io.nvmf4j.initiator.ControllerInfo;
import io.nvmf4j.initiator.DeviceListener;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.IoQueue;
import io.nvmf4j.initiator.NamespaceInfo;
import io.nvmf4j.initiator.PathStatus;
import io.nvmf4j.initiator.internal.io.IoRequest;
import io.nvmf4j.initiator.internal.model.DeviceGeometry;
import io.nvmf4j.initiator.internal.model.IoType;
import io.nvmf4j.initiator.internal.model.Outcome;
import io.nvmf4j.initiator.internal.multipath.MultipathNamespace;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.ClosedChannelException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;

/**
 * A namespace on a target, as the user's threads see it. Thread-safe. The methods that return futures never block, and
 * the blocking methods wait for those futures.
 */
public final class RemoteDevice extends AbstractDevice {

    private final MultipathNamespace multipath;
    private final Reactor control;
    private final SharedChannels shared;
    private final BounceCopier copier;
    private final String name;
    private final Supplier<CompletableFuture<Void>> releaseReactors;
    private final AtomicBoolean closing = new AtomicBoolean();
    private final CompletableFuture<Void> closed = new CompletableFuture<>();

    /** Only the control reactor uses this list. */
    private final List<RemoteQueue> queues = new ArrayList<>();

    RemoteDevice(
            MultipathNamespace multipath,
            SharedChannels shared,
            Executor callbacks,
            Supplier<CompletableFuture<Void>> releaseReactors) {
        super(callbacks);
        this.multipath = multipath;
        this.control = multipath.control;
        this.shared = shared;
        this.copier = new BounceCopier(new BounceBufferPool(shared.bounceRegion()), shared);
        this.name = multipath.name().toString();
        this.releaseReactors = releaseReactors;
    }

    @Override
    public DeviceGeometry geometry() {
        return multipath.geometry();
    }

    @Override
    public List<PathStatus> paths() {
        return multipath.statuses();
    }

    /** How many I/O queues the blocking and future APIs now use on each path. */
    public int sharedQueueCount() {
        return multipath.channels.connectedSharedCount();
    }

    /**
     * What a connected path reached, and by which way.
     *
     * @param grantedQueues no more than were asked for
     */
    public record Connection(
            ControllerInfo controller, NamespaceInfo namespace, int grantedQueues, Optional<RdmaPort> rdmaPort) {}

    /** Describes the first connected path, and fails if there is none. */
    public Connection connection() throws IOException {
        Callable<CompletableFuture<Connection>> describe =
                () -> CompletableFuture.completedFuture(multipath.associations().stream()
                        .map(live -> new Connection(
                                live.info,
                                live.namespace,
                                live.queueCount,
                                live.controller.session().rdmaPort()))
                        .findFirst()
                        .orElseThrow(() -> new IOException("no path is connected: " + paths())));
        return Futures.await(whileOpen(describe), "describe the connection", _ -> {});
    }

    /** Gives up each controller as if one of its I/O queues had failed, so that the device fences it and reconnects. */
    public CompletableFuture<Void> dropConnections(String reason) {
        return whileOpen(() -> {
            multipath.associations().forEach(live -> live.listener.onLost(live, reason, true));
            return Futures.done();
        });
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
        return whileOpen(() -> RemoteQueue.open(this, multipath, shared, depth).thenApply(queue -> {
            queues.add(queue);
            Futures.when(queue.ended, _ -> queues.remove(queue));
            return queue;
        }));
    }

    /** An interrupt stops the wait for a path, so that pending I/O and the last flush fail. */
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
                stopWaiting();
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

    /** From now on, I/O that has no path fails instead of waiting for one. */
    public void stopWaiting() {
        multipath.stopWaiting();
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
        shared.execute(request);
    }

    @Override
    void start(HandedOffRequest request) {
        shared.start(request);
    }

    @Override
    void beginFlush(IoRequest flush) {
        flush.flushNumber = multipath.unflushedWrites.beginFlush();
        flush.waitedNanos = 0;
    }

    @Override
    int executeOn(IoType type, long offsetBytes, MemorySegment memory) {
        return copier.transfer(type, offsetBytes, memory);
    }

    @Override
    CompletableFuture<Void> release(DeviceBuffer buffer) {
        buffers.remove(buffer.segment().scope());
        // If the device is closing, the region is freed with all the others.
        return Futures.ended(whileOpen(() -> multipath.memory.free(Objects.requireNonNull(buffer.region))));
    }

    /** Runs a step on the control reactor, and keeps the device open until it ends. */
    private <T> CompletableFuture<T> whileOpen(Callable<CompletableFuture<T>> step) {
        // The chain is built before the call is counted, so the call ends even if the step cannot be sent.
        CompletableFuture<Void> admitted = new CompletableFuture<>();
        CompletableFuture<T> result =
                admitted.thenComposeAsync(_ -> Futures.attempt(step), control).whenComplete((_, _) -> calls.exit());
        if (!calls.tryEnter()) {
            return CompletableFuture.failedFuture(new ClosedChannelException());
        }
        Futures.complete(admitted);
        return result;
    }

    /** Called on the control reactor, once no call is active. */
    private void tearDown() {
        CompletableFuture<Void> flushed = Futures.all(
                        List.copyOf(queues).stream().map(RemoteQueue::closeAsync))
                .thenCompose(_ -> flushIfDirty());
        CompletableFuture<Void> freed =
                Futures.andFinally(flushed, () -> multipath.disconnect().thenCompose(_ -> freeMemory()));
        Futures.when(Futures.andFinally(freed, releaseReactors), failure -> Futures.settle(closed, failure));
    }

    private CompletableFuture<Void> flushIfDirty() {
        if (!multipath.unflushedWrites.isDirty()) {
            return multipath.unflushedWrites.hasUnacknowledgedLoss()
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

    /** Closing a shared arena pauses every thread for a moment, which is too slow for the control reactor. */
    private CompletableFuture<Void> freeMemory() {
        Collection<DeviceBuffer> open = buffers.values();
        return Futures.offload(multipath.platform.blocking(), control, () -> open.removeIf(DeviceBuffer::revoke))
                .thenRun(() -> open.forEach(held -> multipath.memory.abandon(Objects.requireNonNull(held.region))))
                .thenCompose(_ -> multipath.memory.freeAll());
    }
}
