package io.nvmf4j.target.internal.engine;

import io.nvmf4j.core.concurrent.Futures;
import java.util.concurrent.CompletableFuture;

/** What remains of a change once it is applied: removed controllers must end, and removed namespaces must close. */
record PendingDrain(CompletableFuture<Void> done) {
    static final PendingDrain NONE = new PendingDrain(Futures.done());
}
