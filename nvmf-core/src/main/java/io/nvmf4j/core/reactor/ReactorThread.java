package io.nvmf4j.core.reactor;

import io.nvmf4j.core.machine.CpuAffinity;
import io.nvmf4j.core.machine.CpuPlacement;
import java.io.IOException;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;

/** Runs a reactor on a daemon thread until it is stopped, and then closes it. */
public final class ReactorThread {
    private ReactorThread() {}

    /** With {@code spins} false the thread sleeps as soon as it has nothing to do, which suits the control path. */
    public static Thread start(Reactor reactor, boolean spins) {
        return thread(reactor, () -> run(reactor, spins));
    }

    /** Starts a spinning thread, and returns once it is on its CPUs. If it cannot have them, the reactor is closed. */
    public static void start(Reactor reactor, CpuPlacement placement) throws IOException {
        if (placement.cpus().isEmpty()) {
            start(reactor, true);
            return;
        }
        reactor.setPlacement(placement);
        CompletableFuture<Void> confined = new CompletableFuture<>();
        thread(reactor, () -> {
            try (var _ = CpuAffinity.confine(placement)) {
                confined.complete(null);
                run(reactor, true);
            } catch (IOException | RuntimeException | Error e) {
                reactor.close();
                if (!confined.completeExceptionally(e)) {
                    reactor.report(e);
                }
            }
        });
        try {
            confined.join();
        } catch (CompletionException e) {
            throw new IOException(Objects.requireNonNullElse(e.getCause(), e).getMessage(), e);
        }
    }

    private static Thread thread(Reactor reactor, Runnable task) {
        return Thread.ofPlatform().name(reactor.name()).daemon().start(CpuAffinity.unconfined(task));
    }

    private static void run(Reactor reactor, boolean spins) {
        Spinner spinner = new Spinner();
        while (!reactor.isStopping()) {
            step(reactor, spinner, spins);
        }
        reactor.close();
    }

    private static void step(Reactor reactor, Spinner spinner, boolean spins) {
        if (reactor.turn() > 0) {
            spinner.onWork();
        } else if (!spins || !spinner.spin(reactor.nowNanos())) {
            reactor.sleep(Long.MAX_VALUE);
            spinner.onWork();
        }
    }
}
