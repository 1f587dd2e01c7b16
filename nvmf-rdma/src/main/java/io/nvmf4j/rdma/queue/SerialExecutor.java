package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.concurrent.BoundedExecutor;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.concurrent.Step;
import io.nvmf4j.core.log.InternalErrors;
import io.nvmf4j.core.os.Clock;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Runs steps on the set-up threads, one at a time and in order. Thread-safe. */
public final class SerialExecutor {
    private static final System.Logger LOG = System.getLogger(SerialExecutor.class.getName());
    private static final InternalErrors ERRORS = new InternalErrors(LOG, "in the RDMA transport", Clock.SYSTEM);

    private final Executor oneAtATime;

    /** If no thread can start, the caller runs the step. A reactor that blocks briefly is better than a stuck teardown. */
    public SerialExecutor(Executor blocking) {
        Executor orCaller = task -> {
            try {
                blocking.execute(task);
            } catch (RejectedExecutionException | OutOfMemoryError _) {
                task.run();
            }
        };
        oneAtATime = new BoundedExecutor(orCaller, 1);
    }

    /** For a step that nobody waits for. */
    public void run(Step step) {
        run(step, Runnable::run, failure -> {
            if (failure != null) {
                LOG.log(Level.WARNING, "RDMA teardown failed: " + failure.getMessage());
            }
        });
    }

    /** The future completes on the given executor. */
    public CompletableFuture<Void> submit(Step step, Executor replyOn) {
        CompletableFuture<Void> future = new CompletableFuture<>();
        run(step, replyOn, failure -> Futures.settle(future, failure));
        return future;
    }

    /** The outcome is called on the given executor, with the step's failure or null. */
    public void run(Step step, Executor replyOn, Consumer<@Nullable IOException> outcome) {
        oneAtATime.execute(() -> {
            IOException failure = attempt(step);
            replyOn.execute(() -> outcome.accept(failure));
        });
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
