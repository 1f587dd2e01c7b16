package io.nvmf4j.interop.lab;

import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.function.Supplier;
import org.awaitility.Awaitility;
import org.awaitility.core.ConditionFactory;
import org.awaitility.core.ConditionTimeoutException;

/** Awaitility with this module's settings: it polls at once and often, on the calling thread. */
public final class Await {
    private Await() {}

    public static ConditionFactory atMost(Duration timeout) {
        return Awaitility.await()
                .pollInSameThread()
                .dontCatchUncaughtExceptions()
                .pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(1))
                .atMost(timeout);
    }

    /** Polls until the probe returns a value. Fails if the process exits first, or at the timeout. */
    public static <T> T whileAlive(
            Process process, Duration timeout, Callable<Optional<T>> probe, Supplier<String> what) {
        Callable<Optional<T>> poll = () -> {
            // Checked before the probe, so that the probe still sees what the process did last.
            boolean exited = !process.isAlive();
            Optional<T> found = probe.call();
            if (found.isEmpty() && exited) {
                throw new AssertionError("the process exited during the wait for " + what.get());
            }
            return found;
        };
        try {
            return atMost(timeout)
                    .pollInterval(Duration.ofMillis(10))
                    .until(poll, Optional::isPresent)
                    .orElseThrow();
        } catch (ConditionTimeoutException e) {
            throw new AssertionError("waited " + timeout.toMillis() + " ms for " + what.get(), e);
        }
    }
}
