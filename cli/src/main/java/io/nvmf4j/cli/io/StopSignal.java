package io.nvmf4j.cli.io;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Turns SIGTERM, SIGINT and SIGHUP into a stop request, so that a command can finish cleanly and choose its exit
 * status. Any thread may make or await the request. The other methods are for the main thread.
 */
public final class StopSignal {
    /** After this time the process is halted. It is longer than the target waits for hung storage. */
    private static final int GRACE_SECONDS = 75;

    private final boolean handlesSignals;
    private final CompletableFuture<Boolean> request = new CompletableFuture<>();
    private final CompletableFuture<Integer> status = new CompletableFuture<>();
    private @Nullable Thread hook;

    private StopSignal(boolean handlesSignals) {
        this.handlesSignals = handlesSignals;
    }

    static StopSignal ofProcess() {
        return new StopSignal(true);
    }

    /** For tests: it ignores signals, and only {@link #request} stops the command. */
    public static StopSignal manual() {
        return new StopSignal(false);
    }

    /** After this call a signal is a stop request. Before it, a signal ends the process at once. */
    public void intercept() {
        if (handlesSignals && hook == null) {
            hook = new Thread(this::onShutdown, "nvmf4j-stop");
            Runtime.getRuntime().addShutdownHook(hook);
        }
    }

    /**
     * After this call SIGHUP runs the action instead of stopping the command. SIGTERM and SIGINT then bypass our
     * shutdown hook, whose halt would cut short other hooks, such as the one that writes a flight recording. This call
     * is slow.
     */
    public void handleSignals(Runnable onHangup) {
        if (handlesSignals) {
            Signals.onStop(this::onSignal);
            Signals.onHangup(onHangup);
        }
    }

    public void request() {
        request.complete(true);
    }

    /** Completes when a stop is requested. */
    public CompletableFuture<?> requested() {
        return request.copy();
    }

    public void await() {
        request.join();
    }

    /** Waits up to this long for a stop request, and returns whether there is one. */
    public boolean await(Duration time) {
        return request.copy()
                .completeOnTimeout(false, time.toNanos(), TimeUnit.NANOSECONDS)
                .join();
    }

    /** Records the exit status, once the command has returned. */
    public void finished(int exitStatus) {
        status.complete(exitStatus);
    }

    /** Normally the main thread exits when the command returns. The halt is for a command that hangs. */
    private void onSignal() {
        request();
        CompletableFuture.delayedExecutor(GRACE_SECONDS, TimeUnit.SECONDS, Runnable::run)
                .execute(() -> Runtime.getRuntime().halt(status.getNow(ExitStatus.FAILED)));
    }

    private void onShutdown() {
        if (status.isDone()) {
            return;
        }
        request();
        // Without halt, the exit status would be 128 plus the signal's number.
        Runtime.getRuntime()
                .halt(status.completeOnTimeout(ExitStatus.FAILED, GRACE_SECONDS, TimeUnit.SECONDS)
                        .join());
    }
}
