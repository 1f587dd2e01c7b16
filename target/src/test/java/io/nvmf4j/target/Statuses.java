package io.nvmf4j.target;

import io.nvmf4j.target.internal.engine.TargetEngine;
import java.util.concurrent.CompletableFuture;

/** Lets the tests of the internal packages read a status, as {@link Target#status} does. */
public final class Statuses {
    private Statuses() {}

    public static CompletableFuture<TargetStatus> of(TargetEngine engine) {
        return engine.inspect(StatusSnapshot::take);
    }
}
