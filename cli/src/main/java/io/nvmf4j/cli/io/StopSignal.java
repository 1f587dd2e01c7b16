package io.nvmf4j.cli.io;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Turns SIGTERM, SIGINT and SIGHUP into a request that a command may answer in its own time, with its own exit status. A
 * command may take SIGHUP for something else.
 * Any thread may ask for or look at the request; the rest is for the main thread.
 */
public final class StopSignal {
    /** Longer than the target waits for storage that hangs. */
    private static final int GRACE_SECONDS = 75;

    private final boolean hearsSignals;
    private final CompletableFuture<Boolean> request = new CompletableFuture<>();
    private final CompletableFuture<Integer> status = new CompletableFuture<>();
    private @Nullable Thread hook;

    private StopSignal(boolean hearsSignals) {
        this.hearsSignals = hearsSignals;
    }

    static StopSignal ofProcess() {
        return new StopSignal(true);
    }

    /** One that only {@link #request} sets off. */
    public static StopSignal manual() {
        return new StopSignal(false);
    }

    /** From now on a signal is a request. Until this call it ends the process at once. */
    public void intercept() {
        if (hearsSignals && hook == null) {
            hook = new Thread(this::onShutdown, "nvmf4j-stop");
            Runtime.getRuntime().addShutdownHook(hook);
        }
    }

    /**
     * From now on SIGHUP runs this action, and is no request to stop. And a request no longer starts the JVM's shutdown,
     * whose halt would cut other hooks short, such as the one that writes a flight recording. This is slow to set up.
     */
    public void handleSignals(Runnable onHangup) {
        if (hearsSignals) {
            Signals.onStop(this::onSignal);
            Signals.onHangup(onHangup);
        }
    }

    public void request() {
        request.complete(true);
    }

    public void await() {
        request.join();
    }

    /** Returns whether there is a request, once there is or the time is up. */
    public boolean await(Duration time) {
        return request.copy()
                .completeOnTimeout(false, time.toNanos(), TimeUnit.NANOSECONDS)
                .join();
    }

    /** Says that the command has ended. */
    public void finished(int exitStatus) {
        status.complete(exitStatus);
    }

    /** The main thread exits when the command ends, unless it hangs. */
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
        // Only halt can replace the status of 128 plus the signal's number.
        Runtime.getRuntime()
                .halt(status.completeOnTimeout(ExitStatus.FAILED, GRACE_SECONDS, TimeUnit.SECONDS)
                        .join());
    }
}
