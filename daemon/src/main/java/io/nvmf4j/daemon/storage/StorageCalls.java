package io.nvmf4j.daemon.storage;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.concurrent.Step;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.daemon.text.Failures;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Future;

/** Runs calls on storage on background threads, because any of them may never return. Thread-safe. */
public final class StorageCalls {
    /** The wait for a call that working storage answers at once. It is short, so that a hung disk does not delay a reload. */
    public static final Duration ANSWER_TIME = Duration.ofMillis(400);

    private static final Duration STALL_TIME = Duration.ofMillis(20);

    private StorageCalls() {}

    public static CompletableFuture<Void> start(Step call) {
        return Futures.run(Platform.system().blocking(), call);
    }

    /**
     * Runs many short calls on few threads, and returns when each has ended or has had {@link #ANSWER_TIME}. The number of
     * threads doubles while calls are waiting to start, so that calls that hang do not hold up the others.
     */
    public static void runAll(Collection<? extends Runnable> calls) {
        Queue<Runnable> waiting = new ConcurrentLinkedQueue<>(calls);
        List<CompletableFuture<?>> threads = new ArrayList<>();
        while (!waiting.isEmpty()) {
            for (int more = Math.min(Math.max(threads.size(), 1), waiting.size()); more > 0; more--) {
                threads.add(start(() -> {
                    for (Runnable next; (next = waiting.poll()) != null; ) {
                        next.run();
                    }
                }));
            }
            Futures.awaitAll(threads, STALL_TIME);
        }
        Futures.awaitAll(threads, ANSWER_TIME);
    }

    /** The result of a call that was waited for. It throws if the call failed or is still running. */
    public static <T> T result(Future<T> call) throws IOException {
        return switch (call.state()) {
            case SUCCESS -> call.resultNow();
            case FAILED -> throw new IOException(Failures.describe(call.exceptionNow()), call.exceptionNow());
            case RUNNING, CANCELLED -> throw new IOException("its storage does not answer");
        };
    }
}
