package io.nvmf4j.target.engine;

import io.nvmf4j.backends.channel.BackendChannel;
import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.os.Errno;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** One namespace on one lane. That lane's reactor owns it; other threads only read the counters, which may lag. */
final class NamespaceLane {
    final ServedNamespace namespace;
    final Lane lane;
    final BufferPool.Share share = new BufferPool.Share();
    final Gate gate;
    final Reservations reservations;
    final Throttle throttle;
    final Jobs jobs;

    /** The commands that a rate limit made wait. */
    long delayed;

    private final Usage.Part usage;
    private final BackendChannel channel;
    private final ArrayDeque<Request> held = new ArrayDeque<>();
    private final ArrayDeque<CompletableFuture<Void>> heldFlushes = new ArrayDeque<>(1);
    private @Nullable CompletableFuture<Void> closing;
    private int users;

    NamespaceLane(ServedNamespace namespace, Lane lane, BackendChannel channel) {
        this.namespace = namespace;
        this.lane = lane;
        this.channel = channel;
        this.usage = namespace.usage.on(lane);
        this.gate = namespace.sharing.gates().get(lane.index);
        this.reservations = namespace.sharing.reservations();
        this.throttle = new Throttle(this);
        this.jobs = new Jobs(this);
    }

    /** Keeps the channel open until {@link #leave}. */
    void enter() {
        users++;
    }

    void leave() {
        if (--users == 0 && closing != null) {
            CompletableFuture<Void> closed = closing;
            // Not from inside the channel's own completion.
            lane.reactor.execute(
                    () -> {
                        namespace.orphans.unwatch(this);
                        channel.close();
                        jobs.close();
                        closed.complete(null);
                    },
                    closed::completeExceptionally);
        }
    }

    void submit(Request request) {
        request.inBackend = true;
        submitStep(request);
    }

    /** Its completion must call {@link #onReturned}. A channel that throws has not taken it, and it fails. */
    void submitStep(BackendRequest step) {
        usage.onSubmitted(lane.reactor.nowNanos());
        try {
            channel.submit(step);
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            lane.reactor.report(e);
            lane.reactor.execute(() -> step.onComplete(Errno.EIO));
        }
    }

    void onReturned() {
        usage.onReturned(lane.reactor.nowNanos());
    }

    void onLeftBackend(Request request) {
        request.inBackend = false;
        if (request.orphaned) {
            request.orphaned = false;
            namespace.orphans.remove();
        }
    }

    boolean hasOrphans() {
        return namespace.orphans.exist();
    }

    void hold(Request request) {
        held.add(request);
    }

    /** Takes a parked command out of its line, and returns false if it is in none of this namespace's. */
    boolean forget(Request request) {
        return throttle.forget(request) || held.remove(request) || gate.forget(request) || jobs.forget(request);
    }

    void resumeHeld() {
        while (!held.isEmpty() && !hasOrphans()) {
            Request request = held.remove();
            request.queue.run(request);
        }
        while (!heldFlushes.isEmpty() && !hasOrphans()) {
            startFlush(heldFlushes.remove());
        }
    }

    void count(Request request) {
        Objects.requireNonNull(request.queue.controller).meter(lane).count(request, request.arrivedNanos, usage.tally);
    }

    /** The future completes when the failure may be reported. */
    CompletableFuture<Void> onFailure(BackendRequest request, int errno) {
        usage.tally.errors++;
        return namespace.onFailure(request.operation, request.operation == Operation.FLUSH || request.durable, errno);
    }

    /** Flushes on the target's own account. */
    void flush(CompletableFuture<Void> done) {
        enter();
        if (hasOrphans()) {
            heldFlushes.add(done);
        } else {
            startFlush(done);
        }
    }

    private void startFlush(CompletableFuture<Void> done) {
        submitStep(new BackendRequest() {
            @Override
            public void onComplete(int errno) {
                try {
                    onReturned();
                    leave();
                    if (errno == 0) {
                        done.complete(null);
                    } else {
                        IOException failure =
                                new IOException("cannot flush " + namespace + ": " + Errno.describe(errno));
                        Futures.always(
                                onFailure(this, errno), Runnable::run, () -> done.completeExceptionally(failure));
                    }
                } catch (RuntimeException | VirtualMachineError | LinkageError e) {
                    lane.reactor.report(e);
                    done.completeExceptionally(e);
                }
            }
        });
    }

    /** Closes the channel once the commands that have entered have left. No more may enter. */
    void close(CompletableFuture<Void> closed) {
        closing = closed;
        enter();
        throttle.use(null);
        leave();
    }
}
