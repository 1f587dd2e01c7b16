package io.nvmf4j.rdma;

import io.nvmf4j.core.log.InternalErrors;
import io.nvmf4j.core.reactor.Clock;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import org.jspecify.annotations.Nullable;

/** Runs steps on the blocking executor, one at a time and in order. Thread-safe. */
final class Serial {
    private static final System.Logger LOG = System.getLogger(Serial.class.getName());
    private static final InternalErrors ERRORS = new InternalErrors(LOG, "in the RDMA transport", Clock.SYSTEM);

    private final Executor blocking;
    private final Queue<Runnable> waiting = new ArrayDeque<>();
    private boolean running;

    /** Hears how a step ended. */
    @FunctionalInterface
    interface Outcome {
        void accept(@Nullable IOException failure);
    }

    Serial(Executor blocking) {
        this.blocking = blocking;
    }

    /** For a step that nobody waits for. */
    void run(Step step) {
        run(step, Runnable::run, failure -> {
            if (failure != null) {
                LOG.log(Level.WARNING, "RDMA teardown failed: " + failure.getMessage());
            }
        });
    }

    /** The future completes on the given executor. */
    CompletableFuture<Void> submit(Step step, Executor replyOn) {
        CompletableFuture<Void> future = new CompletableFuture<>();
        run(step, replyOn, failure -> complete(future, failure));
        return future;
    }

    void run(Step step, Executor replyOn, Outcome outcome) {
        synchronized (this) {
            waiting.add(() -> {
                IOException failure = attempt(step);
                replyOn.execute(() -> outcome.accept(failure));
            });
            if (running) {
                return;
            }
            running = true;
        }
        startNext();
    }

    static void complete(CompletableFuture<Void> future, @Nullable IOException failure) {
        if (failure == null) {
            future.complete(null);
        } else {
            future.completeExceptionally(failure);
        }
    }

    /** Without a thread the caller runs the step itself: a reactor that blocks for a moment is better than a teardown that never ends. */
    private void startNext() {
        try {
            blocking.execute(this::runNext);
        } catch (RejectedExecutionException | OutOfMemoryError _) {
            runNext();
        }
    }

    private void runNext() {
        Runnable next;
        synchronized (this) {
            next = waiting.remove();
        }
        try {
            next.run();
        } finally {
            if (hasMore()) {
                startNext();
            }
        }
    }

    private synchronized boolean hasMore() {
        running = !waiting.isEmpty();
        return running;
    }

    private static @Nullable IOException attempt(Step step) {
        try {
            step.run();
            return null;
        } catch (IOException e) {
            return e;
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            ERRORS.report(e);
            return new IOException("internal error: " + e, e);
        }
    }
}
