package io.nvmf4j.target.internal.engine;

import io.nvmf4j.core.concurrent.Futures;
import java.util.concurrent.CompletableFuture;

/** What is left of a change once it is in force: the end of the commands and the storage that it displaced. */
record PendingDrain(CompletableFuture<Void> done) {
    static final PendingDrain NONE = new PendingDrain(Futures.done());
}
