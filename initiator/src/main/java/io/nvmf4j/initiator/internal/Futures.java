package io.nvmf4j.initiator.internal;

import io.nvmf4j.core.log.InternalErrors;
import io.nvmf4j.core.reactor.Clock;
import io.nvmf4j.core.reactor.Reactor;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The few ways in which the control path joins its steps. */
@SuppressWarnings({"FutureReturnValueIgnored", "NullAway"}) // Chains end here, and a Void is null.
final class Futures {
    private static final System.Logger LOG = System.getLogger(Futures.class.getName());
    private static final InternalErrors ERRORS = new InternalErrors(LOG, "on the control path", Clock.SYSTEM);

    private Futures() {}

    static CompletableFuture<Void> done() {
        return CompletableFuture.completedFuture(null);
    }

    static void complete(CompletableFuture<Void> future) {
        future.complete(null);
    }

    static void settle(CompletableFuture<Void> future, @Nullable Throwable failure) {
        if (failure == null) {
            future.complete(null);
        } else {
            future.completeExceptionally(failure);
        }
    }

    /** Completes on the reactor after the delay. Its thread calls it. */
    static CompletableFuture<Void> pause(Reactor reactor, Duration delay) {
        CompletableFuture<Void> over = new CompletableFuture<>();
        reactor.after(delay, () -> complete(over));
        return over;
    }

    /** Ends a chain. The action gets the failure itself, or null. */
    static void when(CompletableFuture<?> future, Consumer<@Nullable Throwable> action) {
        future.whenComplete((_, failure) -> {
            try {
                action.accept(failure == null ? null : cause(failure));
            } catch (RuntimeException | VirtualMachineError | LinkageError e) {
                ERRORS.report(e);
            }
        });
    }

    /** Lets a step run on its own. */
    static void detach(CompletableFuture<?> future) {
        when(future, failure -> {
            if (failure instanceof IOException) {
                LOG.log(Level.DEBUG, "a background step failed", failure);
            } else if (failure != null) {
                ERRORS.report(failure);
            }
        });
    }

    /** Ends when the last has, and fails if any did. */
    static CompletableFuture<Void> all(List<? extends CompletableFuture<?>> futures) {
        return CompletableFuture.allOf(futures.toArray(CompletableFuture<?>[]::new));
    }

    /** Succeeds when the future ends, however it does. */
    static CompletableFuture<Void> ended(CompletableFuture<?> future) {
        return future.handle((_, _) -> null);
    }

    /** Runs the clean-up after the future, and then gives the future's result. */
    static <T> CompletableFuture<T> andFinally(CompletableFuture<T> future, Supplier<CompletableFuture<Void>> cleanUp) {
        return ended(future).thenCompose(_ -> ended(cleanUp.get())).thenCompose(_ -> future);
    }

    /** Runs the clean-up only if the future fails, and then gives the failure. */
    static <T> CompletableFuture<T> orUndo(CompletableFuture<T> future, Supplier<CompletableFuture<Void>> cleanUp) {
        return future.exceptionallyCompose(_ -> ended(cleanUp.get()).thenCompose(_ -> future));
    }

    /** Begins a step, with whatever it throws as its failure. */
    static <T> CompletableFuture<T> attempt(Callable<CompletableFuture<T>> step) {
        try {
            return step.call();
        } catch (Exception | VirtualMachineError | LinkageError e) {
            return CompletableFuture.failedFuture(e);
        }
    }

    /** Begins a step on another thread. */
    static <T> CompletableFuture<T> on(Executor executor, Callable<CompletableFuture<T>> step) {
        return CompletableFuture.supplyAsync(() -> attempt(step), executor).thenCompose(result -> result);
    }

    /** Does work that may block, and ends on {@code home}. */
    static <T> CompletableFuture<T> offload(Executor blocking, Executor home, Callable<T> work) {
        return on(blocking, () -> CompletableFuture.completedFuture(work.call()))
                .whenCompleteAsync((_, _) -> {}, home);
    }

    static Throwable cause(Throwable failure) {
        boolean wrapper = failure instanceof CompletionException || failure instanceof ExecutionException;
        return wrapper && failure.getCause() != null ? cause(failure.getCause()) : failure;
    }

    static String message(Throwable failure) {
        Throwable cause = cause(failure);
        return cause instanceof IOException
                ? Objects.requireNonNullElse(cause.getMessage(), cause.toString())
                : cause.toString();
    }

    /** Waits on behalf of a caller. After an interrupt, a result that still comes is handed to {@code discard}. */
    static <T> T await(CompletableFuture<T> future, String attempt, Consumer<T> discard) throws IOException {
        try {
            return future.get();
        } catch (InterruptedException e) {
            future.thenAccept(discard);
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("interrupted while waiting to " + attempt);
        } catch (ExecutionException e) {
            Throwable cause = cause(e);
            switch (cause) {
                // The caller's frames say more than the reactor's.
                case IOException failure -> throw (IOException) failure.fillInStackTrace();
                case IllegalArgumentException failure -> throw failure;
                default -> throw new IOException("cannot " + attempt + ": " + cause, cause);
            }
        }
    }
}
