package io.nvmf4j.target.internal.nvm;

import io.nvmf4j.backends.channel.BackendChannel;
import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.target.internal.queue.BufferPool;
import io.nvmf4j.target.internal.queue.PollGroup;
import io.nvmf4j.target.internal.queue.WaitQueue;
import io.nvmf4j.target.internal.stats.BackendStats;
import io.nvmf4j.target.internal.stats.IoCounters;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.concurrent.CompletableFuture;

/**
 * One namespace's state on one poll group, with its channel to the backend. That poll group's reactor owns it. Other
 * threads only read its counters, which may lag.
 */
final class NamespaceChannel {
    final TargetNamespace namespace;
    final PollGroup pollGroup;
    final BufferPool.Share share = new BufferPool.Share();
    final RangeLockTable locks;
    final Reservations reservations;
    final Throttle throttle;
    final MultiStepCommandPool multiStep;

    private final BackendStats.Part stats;
    private final BackendChannel backend;

    /** The commands that wait for the {@link OrphanedWrites} to end. */
    private final ArrayDeque<NvmRequest> held = new ArrayDeque<>();

    private final WaitQueue orphanWait = held::remove;
    private final ArrayDeque<CompletableFuture<Void>> heldFlushes = new ArrayDeque<>(1);
    private final CompletableFuture<Void> closed = new CompletableFuture<>();
    private boolean closing;
    private int references;

    NamespaceChannel(TargetNamespace namespace, PollGroup pollGroup, BackendChannel backend) {
        this.namespace = namespace;
        this.pollGroup = pollGroup;
        this.backend = backend;
        this.stats = namespace.stats.part(pollGroup.index);
        this.locks = namespace.lockTables.get(pollGroup.index);
        this.reservations = namespace.reservations;
        this.throttle = new Throttle(pollGroup.reactor);
        this.multiStep = new MultiStepCommandPool(this);
    }

    /** Keeps the channel open until {@link #release}. */
    void retain() {
        references++;
    }

    void release() {
        if (--references == 0 && closing) {
            // Close it in a later task, since this call may come from the backend channel's own completion.
            pollGroup.reactor.execute(
                    () -> {
                        namespace.orphans.unwatch(this);
                        backend.close();
                        multiStep.close();
                        closed.complete(null);
                    },
                    closed::completeExceptionally);
        }
    }

    void submit(NvmRequest request) {
        request.operation = request.type.operation();
        request.inBackend = true;
        submitStep(request);
    }

    /** Submits an operation, whose completion must call {@link #onReturned}. If the backend throws, it gets EIO. */
    void submitStep(BackendRequest step) {
        stats.onSubmitted(pollGroup.reactor.nowNanos());
        try {
            backend.submit(step);
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            pollGroup.reactor.report(e);
            pollGroup.reactor.execute(() -> step.onComplete(Errno.EIO));
        }
    }

    void onReturned() {
        stats.onReturned(pollGroup.reactor.nowNanos());
    }

    boolean hasOrphans() {
        return namespace.orphans.exist();
    }

    void waitForOrphans(NvmRequest request) {
        request.park(orphanWait);
        held.add(request);
    }

    void resumeHeld() {
        while (!held.isEmpty() && !hasOrphans()) {
            held.remove().resume();
        }
        while (!heldFlushes.isEmpty() && !hasOrphans()) {
            startFlush(heldFlushes.remove());
        }
    }

    IoCounters counters() {
        return stats.counters;
    }

    /** The future completes when the failure may be reported. */
    CompletableFuture<Void> onFailure(BackendRequest request, int errno) {
        stats.counters.errors++;
        return namespace.onFailure(request.operation, request.operation == Operation.FLUSH || request.durable, errno);
    }

    /** Flushes for the target itself, as at a controller's shutdown, and not for a Flush command. */
    CompletableFuture<Void> flush() {
        CompletableFuture<Void> done = new CompletableFuture<>();
        retain();
        if (hasOrphans()) {
            heldFlushes.add(done);
        } else {
            startFlush(done);
        }
        return done;
    }

    private void startFlush(CompletableFuture<Void> done) {
        submitStep(new BackendRequest() {
            @Override
            public void onComplete(int errno) {
                try {
                    onReturned();
                    release();
                    if (errno == 0) {
                        done.complete(null);
                    } else {
                        IOException failure =
                                new IOException("cannot flush " + namespace + ": " + Errno.describe(errno));
                        Futures.always(
                                onFailure(this, errno), Runnable::run, () -> done.completeExceptionally(failure));
                    }
                } catch (RuntimeException | VirtualMachineError | LinkageError e) {
                    pollGroup.reactor.report(e);
                    done.completeExceptionally(e);
                }
            }
        });
    }

    /** Closes the channel once every command has released it. No new command may retain it. */
    CompletableFuture<Void> close() {
        closing = true;
        retain();
        throttle.setLimit(null);
        release();
        return closed;
    }
}
