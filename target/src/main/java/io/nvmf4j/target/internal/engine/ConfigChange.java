package io.nvmf4j.target.internal.engine;

import io.nvmf4j.core.concurrent.Futures;
import java.util.concurrent.CompletableFuture;

/**
 * A change to a running target. It completes once the controllers and namespaces that it removed have drained and closed,
 * which never happens if their storage hangs. The next change waits only until this one is {@link #applied}.
 */
public final class ConfigChange extends CompletableFuture<Void> {
    private final CompletableFuture<?> applied;

    ConfigChange(CompletableFuture<PendingDrain> steps) {
        this.applied = steps;
        Futures.when(steps.thenCompose(PendingDrain::done), failure -> Futures.settle(this, failure));
    }

    /** Completes once every new command sees the change, and the hosts that it revoked get no more responses. */
    public CompletableFuture<?> applied() {
        return applied;
    }
}
