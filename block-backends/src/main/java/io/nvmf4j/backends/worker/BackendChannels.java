package io.nvmf4j.backends.worker;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.channel.BackendChannel;
import io.nvmf4j.backends.channel.ChannelBackend;
import io.nvmf4j.backends.channel.RestartIdentity;
import io.nvmf4j.core.log.QuietLog;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import java.io.IOException;
import java.util.IdentityHashMap;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Opens an I/O channel to any backend. Thread-safe. */
public final class BackendChannels {
    /** Each backend has its own worker pool, so that a hung one stalls no other. All its channels share the pool. */
    private static final IdentityHashMap<Backend, BackendWorkers> WORKERS = new IdentityHashMap<>();

    private BackendChannels() {}

    /**
     * Opens the backend's own channel if it has one, and otherwise one that calls its blocking methods on worker
     * threads. Call it on the reactor.
     *
     * @param pool the memory of most requests; it outlives the channel
     */
    public static BackendChannel open(Backend backend, Reactor reactor, Region pool) throws IOException {
        if (backend instanceof ChannelBackend own) {
            return own.openChannel(reactor, pool);
        }
        synchronized (WORKERS) {
            BackendWorkers workers = WORKERS.computeIfAbsent(backend, BackendWorkers::new);
            workers.channels++;
            return new WorkerChannel(reactor, workers.threads, () -> release(backend, workers));
        }
    }

    private static void release(Backend backend, BackendWorkers workers) {
        synchronized (WORKERS) {
            if (--workers.channels == 0) {
                WORKERS.remove(backend);
            }
        }
    }

    /** Why the flushes of a backend with open channels fail, with the remedy. It does not block. */
    public static Optional<String> flushFailure(Backend backend) {
        if (backend instanceof ChannelBackend) {
            return backend instanceof RestartIdentity storage ? storage.flushFailure() : Optional.empty();
        }
        synchronized (WORKERS) {
            // Only the exception's class is used, because getMessage is user code and this may be a reactor.
            return Optional.ofNullable(WORKERS.get(backend))
                    .map(workers -> workers.flushFailure.get())
                    .map(thrown ->
                            "its backend's flush threw " + thrown.getClass().getName()
                                    + ", as the log shows, and none has succeeded since. Repair the storage");
        }
    }

    private static final class BackendWorkers {
        final WorkerPool threads;
        final AtomicReference<@Nullable Throwable> flushFailure = new AtomicReference<>();
        int channels;

        BackendWorkers(Backend backend) {
            // Only the backend's class is used, because toString is user code and this is a reactor.
            QuietLog failures = QuietLog.about(
                    "backend " + backend.getClass().getName(), System.getLogger(BackendChannels.class.getName()));
            Supplier<WorkerPool.Runner> runners = () -> new BlockingRunner(backend, failures, flushFailure);
            threads = new WorkerPool("nvmf4j-backend", WorkerPool.MAX_THREADS, failures, runners);
        }
    }
}
