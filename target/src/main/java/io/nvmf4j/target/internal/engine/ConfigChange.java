package io.nvmf4j.target.internal.engine;

import java.util.concurrent.CompletableFuture;

/**
 * A change to a running target. It completes once what it displaced has drained and closed, which hung storage can put off
 * for ever. The next change waits only until this one is {@link #inForce}.
 */
public final class ConfigChange extends CompletableFuture<Void> {
    private final CompletableFuture<?> inForce;

    @SuppressWarnings("FutureReturnValueIgnored")
    ConfigChange(CompletableFuture<PendingDrain> steps) {
        this.inForce = steps;
        steps.thenCompose(PendingDrain::done).whenComplete((_, failure) -> {
            if (failure == null) {
                complete(null);
            } else {
                completeExceptionally(failure);
            }
        });
    }

    /** Completes once every new command sees the change, and no host that it shut out gets another answer. */
    public CompletableFuture<?> inForce() {
        return inForce;
    }
}
