package io.nvmf4j.backends.channel;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.core.log.QuietLog;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import java.io.IOException;
import java.util.IdentityHashMap;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/** Opens a channel to any backend. Thread-safe. */
public final class BackendChannels {
    /** Each backend has workers of its own, so that a hung one stalls no other. All its channels share them. */
    private static final IdentityHashMap<Backend, Crew> CREWS = new IdentityHashMap<>();

    private BackendChannels() {}

    /**
     * The backend's own channel if it has one, else one that calls its blocking methods on worker threads. Call it on
     * the reactor.
     *
     * @param pool where most data will lie; it outlives the channel
     */
    public static BackendChannel open(Backend backend, Reactor reactor, Region pool) throws IOException {
        if (backend instanceof ChannelBackend own) {
            return own.openChannel(reactor, pool);
        }
        synchronized (CREWS) {
            Crew crew = CREWS.computeIfAbsent(backend, Crew::new);
            crew.channels++;
            return new Blocking(crew, new WorkerChannel(reactor));
        }
    }

    /** Why flushes of a backend that has channels fail, with the remedy. It does not block. */
    public static Optional<String> flushFailure(Backend backend) {
        if (backend instanceof ChannelBackend) {
            return backend instanceof Continuity storage ? storage.flushFailure() : Optional.empty();
        }
        synchronized (CREWS) {
            // By its class, because its message is user code and this may be a reactor.
            return Optional.ofNullable(CREWS.get(backend))
                    .map(crew -> crew.flushFailure.get())
                    .map(thrown ->
                            "its backend's flush threw " + thrown.getClass().getName()
                                    + ", as the log shows, and none has succeeded since. Repair the storage");
        }
    }

    private static final class Crew {
        final Backend backend;
        final Workers workers;
        final AtomicReference<@Nullable Throwable> flushFailure = new AtomicReference<>();
        int channels;

        Crew(Backend backend) {
            this.backend = backend;
            // By its class, because its toString is user code and this is a reactor.
            QuietLog failures = QuietLog.about(
                    "backend " + backend.getClass().getName(), System.getLogger(BackendChannels.class.getName()));
            workers = new Workers(
                    "nvmf4j-backend",
                    Workers.MAX_THREADS,
                    failures,
                    () -> new BlockingJob(backend, failures, flushFailure));
        }
    }

    private static final class Blocking implements BackendChannel {
        private final Crew crew;
        private final WorkerChannel channel;
        private boolean closed;

        Blocking(Crew crew, WorkerChannel channel) {
            this.crew = crew;
            this.channel = channel;
        }

        @Override
        public void submit(BackendRequest request) {
            channel.submit(crew.workers, request);
        }

        @Override
        public void close() {
            if (closed) {
                return;
            }
            closed = true;
            channel.close();
            synchronized (CREWS) {
                if (--crew.channels == 0) {
                    CREWS.remove(crew.backend);
                }
            }
        }
    }
}
