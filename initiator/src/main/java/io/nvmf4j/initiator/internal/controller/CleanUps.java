package io.nvmf4j.initiator.internal.controller;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Timer;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;

/**
 * The clean-ups that follow a discovery or a failed connect. A call that is stuck in the device holds them up too, so
 * callers wait for them only briefly. The control reactor owns it, and must run until they have ended.
 */
public final class CleanUps {
    private static final Duration MAX_WAIT = Duration.ofSeconds(5);

    private final Reactor control;
    private CompletableFuture<Void> allEnded = Futures.done();

    private CleanUps(Reactor control) {
        this.control = control;
    }

    public static CleanUps of(Reactor control) {
        return (CleanUps) control.locals().computeIfAbsent(CleanUps.class, _ -> new CleanUps(control));
    }

    /** Completes when the clean-up has ended, or has taken too long. It never fails. */
    public CompletableFuture<Void> awaitBriefly(CompletableFuture<?> cleanUp) {
        CompletableFuture<Void> waited = new CompletableFuture<>();
        Timer limit = control.after(MAX_WAIT, () -> Futures.complete(waited));
        allEnded = Futures.ended(CompletableFuture.allOf(allEnded, cleanUp));
        Futures.when(cleanUp, _ -> {
            limit.cancel();
            Futures.complete(waited);
        });
        return waited;
    }

    /** Completes when all that are now running have ended. */
    public CompletableFuture<Void> ended() {
        return allEnded;
    }
}
