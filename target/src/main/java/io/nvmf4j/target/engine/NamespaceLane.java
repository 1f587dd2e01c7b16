package io.nvmf4j.target.engine;

import io.nvmf4j.backends.channel.BackendChannel;
import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.core.os.Errno;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** One namespace on one lane. That lane's reactor owns it; other threads only read the counters, which may lag. */
final class NamespaceLane {
    final ServedNamespace namespace;
    final Lane lane;
    final BufferPool.Share share = new BufferPool.Share();

    long reads;
    long readBytes;
    long writes;
    long writtenBytes;
    long failures;

    private final BackendChannel channel;
    private final ArrayDeque<Request> heldWrites = new ArrayDeque<>();
    private @Nullable CompletableFuture<Void> closing;
    private int users;

    NamespaceLane(ServedNamespace namespace, Lane lane, BackendChannel channel) {
        this.namespace = namespace;
        this.lane = lane;
        this.channel = channel;
    }

    /** Keeps the channel open until {@link #leave}. */
    void enter() {
        users++;
    }

    void leave() {
        if (--users == 0 && closing != null) {
            CompletableFuture<Void> closed = closing;
            // Not from inside the channel's own completion.
            lane.reactor.execute(() -> {
                namespace.orphans.unwatch(this);
                channel.close();
                closed.complete(null);
            });
        }
    }

    void submit(Request request) {
        request.inBackend = true;
        channel.submit(request);
    }

    boolean mustHoldWrites() {
        return namespace.orphans.exist();
    }

    void hold(Request request) {
        heldWrites.add(request);
    }

    void forget(Request request) {
        heldWrites.remove(request);
    }

    void resumeWrites() {
        while (!heldWrites.isEmpty() && !mustHoldWrites()) {
            Request request = heldWrites.remove();
            ((IoQueue) request.queue).resume(request);
        }
    }

    void count(Request request) {
        if (request.operation == Operation.READ) {
            reads++;
            readBytes += request.lengthBytes;
        } else if (request.operation == Operation.WRITE) {
            writes++;
            writtenBytes += request.lengthBytes;
        }
    }

    /** The future completes when the failure may be reported. */
    CompletableFuture<Void> onFailure(BackendRequest request, int errno) {
        failures++;
        return namespace.onFailure(request.operation, request.operation == Operation.FLUSH || request.durable, errno);
    }

    /** Flushes on the target's own account. */
    void flush(CompletableFuture<Void> done) {
        enter();
        channel.submit(new BackendRequest() {
            @Override
            public void onComplete(int errno) {
                leave();
                if (errno == 0) {
                    done.complete(null);
                } else {
                    IOException failure = new IOException("cannot flush " + namespace + ": " + Errno.describe(errno));
                    Futures.always(onFailure(this, errno), Runnable::run, () -> done.completeExceptionally(failure));
                }
            }
        });
    }

    /** Closes the channel once the commands that have entered have left. No more may enter. */
    void close(CompletableFuture<Void> closed) {
        closing = closed;
        enter();
        leave();
    }
}
