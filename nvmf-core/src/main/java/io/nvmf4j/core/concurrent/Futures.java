package io.nvmf4j.core.concurrent;

import io.nvmf4j.core.log.InternalErrors;
import io.nvmf4j.core.os.Clock;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.Platform;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.Collection;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Joins the steps of the control path. Only {@link #await} and {@link #awaitAll} block. Thread-safe. */
@SuppressWarnings({"FutureReturnValueIgnored", "NullAway"}) // Chains of futures end here, and a Void is null.
public final class Futures {
    private static final System.Logger LOG = System.getLogger(Futures.class.getName());
    private static final InternalErrors ERRORS = new InternalErrors(LOG, "on the control path", Clock.SYSTEM);

    private Futures() {}

    public static CompletableFuture<Void> done() {
        return CompletableFuture.completedFuture(null);
    }

    public static void complete(CompletableFuture<Void> future) {
        future.complete(null);
    }

    /** Completes the future normally if the failure is null, and otherwise with the failure. */
    public static void settle(CompletableFuture<Void> future, @Nullable Throwable failure) {
        if (failure == null) {
            future.complete(null);
        } else {
            future.completeExceptionally(failure);
        }
    }

    /** Completes on the reactor after the delay. Call it on that reactor's thread. */
    public static CompletableFuture<Void> pause(Reactor reactor, Duration delay) {
        CompletableFuture<Void> over = new CompletableFuture<>();
        reactor.after(delay, () -> complete(over));
        return over;
    }

    /** Calls the action with the unwrapped failure, or null for success. What the action throws is logged. */
    public static void when(CompletableFuture<?> future, Consumer<@Nullable Throwable> action) {
        future.whenComplete((_, failure) -> {
            try {
                action.accept(failure == null ? null : cause(failure));
            } catch (RuntimeException | VirtualMachineError | LinkageError e) {
                ERRORS.report(e);
            }
        });
    }

    /** Runs the action on the executor once the future has completed. A failure is first logged as a warning. */
    public static void always(CompletableFuture<?> future, Executor executor, Runnable action) {
        when(future, failure -> {
            if (failure != null) {
                LOG.log(Level.WARNING, message(failure));
            }
            executor.execute(action);
        });
    }

    /** For a future that nobody waits for. An I/O failure is logged at debug level, and any other as a bug. */
    public static void detach(CompletableFuture<?> future) {
        when(future, failure -> {
            if (failure instanceof IOException) {
                LOG.log(Level.DEBUG, "a background step failed", failure);
            } else if (failure != null) {
                ERRORS.report(failure);
            }
        });
    }

    /** Completes when all have completed, and fails if any failed. */
    public static CompletableFuture<Void> all(Collection<? extends CompletableFuture<?>> futures) {
        return CompletableFuture.allOf(futures.toArray(CompletableFuture<?>[]::new));
    }

    public static CompletableFuture<Void> all(Stream<? extends CompletableFuture<?>> futures) {
        return all(futures.toList());
    }

    /** Succeeds when the future completes, even if that future fails. */
    public static CompletableFuture<Void> ended(CompletableFuture<?> future) {
        return future.handle((_, _) -> null);
    }

    /** Runs the clean-up after the future, and then gives the future's result. */
    public static <T> CompletableFuture<T> andFinally(
            CompletableFuture<T> future, Supplier<CompletableFuture<Void>> cleanUp) {
        return ended(future).thenCompose(_ -> ended(cleanUp.get())).thenCompose(_ -> future);
    }

    /** Runs the clean-up only if the future fails, and then gives the failure. */
    public static <T> CompletableFuture<T> orUndo(
            CompletableFuture<T> future, Supplier<CompletableFuture<Void>> cleanUp) {
        return future.exceptionallyCompose(_ -> ended(cleanUp.get()).thenCompose(_ -> future));
    }

    /** Starts an asynchronous step. If starting it throws, the returned future fails with that exception. */
    public static <T> CompletableFuture<T> attempt(Callable<CompletableFuture<T>> step) {
        try {
            return step.call();
        } catch (Exception | VirtualMachineError | LinkageError e) {
            return CompletableFuture.failedFuture(e);
        }
    }

    /** Runs the work on the executor, where the future also completes. */
    public static <T> CompletableFuture<T> call(Executor executor, Callable<T> work) {
        CompletableFuture<T> future = new CompletableFuture<>();
        executor.execute(() -> {
            try {
                future.complete(work.call());
            } catch (Exception | VirtualMachineError | LinkageError e) {
                future.completeExceptionally(e);
            } catch (Error e) {
                future.completeExceptionally(e);
                throw e; // Such as a failed assertion, which must not hide in a future.
            }
        });
        return future;
    }

    public static CompletableFuture<Void> run(Executor executor, Step step) {
        return call(executor, () -> {
            step.run();
            return null;
        });
    }

    /** Runs work that may never return on a real set-up thread. For code that the simulator does not run. */
    public static <T> CompletableFuture<T> background(Callable<T> work) {
        return call(Platform.system().blocking(), work);
    }

    /** Starts an asynchronous step on the executor. */
    public static <T> CompletableFuture<T> on(Executor executor, Callable<CompletableFuture<T>> step) {
        return call(executor, step).thenCompose(result -> result);
    }

    /** Runs work that may block on {@code blocking}, and completes the future on {@code home}. */
    public static <T> CompletableFuture<T> offload(Executor blocking, Executor home, Callable<T> work) {
        return call(blocking, work).whenCompleteAsync((_, _) -> {}, home);
    }

    /** The failure without the wrappers that futures add. */
    public static Throwable cause(Throwable failure) {
        boolean wrapper = failure instanceof CompletionException || failure instanceof ExecutionException;
        return wrapper && failure.getCause() != null ? cause(failure.getCause()) : failure;
    }

    public static String message(Throwable failure) {
        Throwable cause = cause(failure);
        return cause instanceof IOException
                ? Objects.requireNonNullElse(cause.getMessage(), cause.toString())
                : cause.toString();
    }

    /** Blocks until all have completed, normally or not, or until the time is up. */
    public static void awaitAll(Collection<? extends CompletableFuture<?>> futures, Duration time) {
        ended(all(futures))
                .completeOnTimeout(null, time.toNanos(), TimeUnit.NANOSECONDS)
                .join();
    }

    /** Blocks a user's thread for the result. If the thread is interrupted, a later result goes to {@code discard}. */
    public static <T> T await(CompletableFuture<T> future, String attempt, Consumer<T> discard) throws IOException {
        try {
            return future.get();
        } catch (InterruptedException e) {
            future.thenAccept(discard);
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("interrupted while waiting to " + attempt);
        } catch (ExecutionException e) {
            Throwable cause = cause(e);
            switch (cause) {
                // The caller's stack trace is more useful than the reactor's.
                case IOException failure -> throw (IOException) failure.fillInStackTrace();
                case IllegalArgumentException failure -> throw failure;
                default -> throw new IOException("cannot " + attempt + ": " + cause, cause);
            }
        }
    }
}
