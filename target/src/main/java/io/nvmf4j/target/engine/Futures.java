package io.nvmf4j.target.engine;

import io.nvmf4j.core.log.InternalErrors;
import io.nvmf4j.core.reactor.Clock;
import java.lang.System.Logger.Level;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;
import java.util.stream.Stream;

/** Joins the steps of the control path, which never blocks. */
final class Futures {
    static final CompletableFuture<Void> DONE = CompletableFuture.completedFuture(null);

    private static final System.Logger LOG = System.getLogger(Futures.class.getPackageName());
    private static final InternalErrors ERRORS = new InternalErrors(LOG, "on the target's control path", Clock.SYSTEM);

    /** A step that may fail with a checked exception. */
    interface Step {
        void run() throws Exception;
    }

    private Futures() {}

    static <T> CompletableFuture<T> call(Executor executor, Callable<T> task) {
        CompletableFuture<T> future = new CompletableFuture<>();
        executor.execute(() -> {
            try {
                future.complete(task.call());
            } catch (Exception | VirtualMachineError | LinkageError e) {
                future.completeExceptionally(e);
            }
        });
        return future;
    }

    static CompletableFuture<Void> run(Executor executor, Step step) {
        return call(executor, () -> {
                    step.run();
                    return true;
                })
                .thenRun(() -> {});
    }

    /** Completes when all have, and fails if any did. */
    static CompletableFuture<Void> all(Stream<? extends CompletableFuture<?>> futures) {
        return CompletableFuture.allOf(futures.toList().toArray(CompletableFuture[]::new));
    }

    /** Runs an action on an executor once the future has ended, in success or failure. A failure is logged. */
    @SuppressWarnings("FutureReturnValueIgnored")
    static void always(CompletableFuture<?> future, Executor executor, Runnable action) {
        future.whenComplete((_, failure) -> {
            if (failure != null) {
                LOG.log(Level.WARNING, rootMessage(failure));
            }
            try {
                executor.execute(action);
            } catch (RuntimeException | VirtualMachineError | LinkageError e) {
                ERRORS.report(e); // It would otherwise go into a future that nobody holds.
            }
        });
    }

    static String rootMessage(Throwable failure) {
        Throwable cause =
                failure instanceof CompletionException && failure.getCause() != null ? failure.getCause() : failure;
        return String.valueOf(cause.getMessage());
    }
}
