package io.nvmf4j.initiator.internal.multipath;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.initiator.internal.io.ExceptionRecovery;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Keeps an exception on the control reactor, such as from a full heap, from leaving callers waiting for ever. After a
 * guarded step has thrown, the guard runs a clean-up that ends the waiting, again and again until it works. The control
 * reactor owns it.
 */
final class ControlGuard {
    private final Reactor control;
    private final Timer cleanUp;

    /** The clean-up must cope with half-changed state, and be safe to repeat. */
    ControlGuard(Reactor control, Runnable cleanUp) {
        this.control = control;
        this.cleanUp = timer(cleanUp);
    }

    void run(Runnable step) {
        try {
            step.run();
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            control.report(e);
            cleanUp.start(ExceptionRecovery.DELAY);
        }
    }

    Timer timer(Runnable action) {
        return control.timer(() -> run(action));
    }

    void when(CompletableFuture<?> future, Consumer<@Nullable Throwable> action) {
        Futures.when(future, failure -> run(() -> action.accept(failure)));
    }

    void stop() {
        cleanUp.cancel();
    }
}
