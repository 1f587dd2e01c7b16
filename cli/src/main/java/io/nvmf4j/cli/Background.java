package io.nvmf4j.cli;

import io.nvmf4j.core.transport.Platform;
import java.io.IOException;
import java.time.Duration;
import java.util.Collection;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;

/** Runs calls on storage apart from their caller, because any of them may never return. Thread-safe. */
final class Background {
    static final Executor THREADS = Platform.system().blocking();

    /** For a question that working storage answers at once. Short, because a reload must answer although a disk hangs. */
    static final Duration ANSWER_TIME = Duration.ofMillis(400);

    private Background() {}

    static <T> CompletableFuture<T> call(Callable<T> task) {
        CompletableFuture<T> result = new CompletableFuture<>();
        THREADS.execute(() -> {
            try {
                result.complete(task.call());
            } catch (Exception | Error e) {
                result.completeExceptionally(e);
            }
        });
        return result;
    }

    /** Returns when all have ended, well or badly, or when the time is up. */
    static void await(Collection<? extends CompletableFuture<?>> tasks, Duration time) {
        CompletableFuture.allOf(tasks.toArray(CompletableFuture[]::new))
                .handle((_, _) -> true)
                .completeOnTimeout(false, time.toNanos(), TimeUnit.NANOSECONDS)
                .join();
    }

    /** The result of a task that was waited for. */
    static <T> T result(CompletableFuture<T> task) throws IOException {
        if (!task.isDone()) {
            throw new IOException("its storage does not answer");
        }
        if (task.isCompletedExceptionally()) {
            throw new IOException(Failures.describe(task.exceptionNow()), task.exceptionNow());
        }
        return task.join();
    }
}
