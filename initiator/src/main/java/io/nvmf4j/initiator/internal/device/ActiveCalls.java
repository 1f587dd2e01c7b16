package io.nvmf4j.initiator.internal.device;

import io.nvmf4j.core.concurrent.Futures;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;

/** Counts a device's active calls, so that closing can refuse new ones and wait for the rest. Thread-safe. */
final class ActiveCalls {
    private static final long CLOSED = Long.MIN_VALUE;

    private final AtomicLong state = new AtomicLong();
    private final CompletableFuture<Void> empty = new CompletableFuture<>();

    boolean tryEnter() {
        if (state.getAndIncrement() < 0) {
            exit();
            return false;
        }
        return true;
    }

    void exit() {
        if (state.decrementAndGet() == CLOSED) {
            Futures.complete(empty);
        }
    }

    /** Always false after {@link #close}. */
    boolean hasOneCall() {
        return state.get() == 1;
    }

    boolean isClosed() {
        return state.get() < 0;
    }

    /** Refuses new calls. The future completes on the thread of the last call to end. */
    CompletableFuture<Void> close() {
        if (state.updateAndGet(calls -> calls | CLOSED) == CLOSED) {
            Futures.complete(empty);
        }
        return empty;
    }
}
