package io.nvmf4j.target;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.machine.CpuList;
import io.nvmf4j.core.os.Architecture;
import io.nvmf4j.core.trace.Trace;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.fabrics.NvmeUri;
import io.nvmf4j.target.internal.engine.ConfigChange;
import io.nvmf4j.target.internal.engine.TargetEngine;
import io.nvmf4j.target.internal.spec.ListenerSpec;
import io.nvmf4j.target.internal.spec.ReactorSpec;
import io.nvmf4j.target.internal.spec.TargetLimits;
import io.nvmf4j.target.internal.spec.TargetSpec;
import io.nvmf4j.target.internal.spec.TransportSpec;
import java.io.Closeable;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * A running NVMe over Fabrics target. Thread-safe; changes take effect one after another. Its threads are daemons, so
 * it does not keep the JVM alive.
 *
 * {@snippet :
 * try (Target target = Target.builder()
 *         .listen(URI.create("nvme+tcp://127.0.0.1:4420"))
 *         .subsystem(Subsystem.builder("nqn.2026-12.org.example:vol").namespace(Backends.memory(1 << 30)).build())
 *         .start()) {
 *     System.out.println(target.devices());
 * }
 * }
 *
 * <p>A call that has to wait for storage gives up after a minute with an {@code IOException}. The change continues in the
 * background, and ends when the storage answers. Other calls do not wait for it. An interrupt ends the wait in the same way, with an
 * {@link InterruptedIOException}. After {@link #close}, a change or {@link #status} throws an {@link IllegalStateException}.
 */
public final class Target implements Closeable {
    private static final System.Logger LOG = System.getLogger(Target.class.getName());
    private static final int WAIT_SECONDS = 60;

    private final TargetEngine engine;
    private final @Nullable Duration drainTime;
    private final AtomicReference<@Nullable Trace> trace;

    private Target(TargetEngine engine, @Nullable Duration drainTime, @Nullable Trace trace) {
        this.engine = engine;
        this.drainTime = drainTime;
        this.trace = new AtomicReference<>(trace);
    }

    /** Starts a description of a target. */
    public static Builder builder() {
        return new Builder();
    }

    /** The listeners' addresses, with the real port where 0 was asked for. */
    public List<URI> listeners() {
        return engine.listeners().stream().map(NvmeUri::toUri).toList();
    }

    /** The address of each namespace, with its nsid, on each listener that offers it now. */
    public List<URI> devices() {
        return engine.devices().stream().map(NvmeUri::toUri).toList();
    }

    /**
     * Adds a subsystem, or changes the one with this NQN. Namespaces whose backend object and settings stay the same are
     * not disturbed, and hosts are notified of the others. When it returns, hosts that are no longer allowed are disconnected,
     * and backends that are no longer used are flushed and closed. A namespace whose backend has grown takes the new size.
     * A backend that is already served keeps its nsid, wherever it now stands among the subsystem's backends.
     *
     * @throws IllegalArgumentException if it clashes with what is served or shrinks a namespace; nothing has then changed
     */
    public void putSubsystem(Subsystem subsystem) throws IOException {
        apply(engine.putSubsystem(subsystem.spec), "change " + subsystem.nqn());
    }

    /** Disconnects the subsystem's hosts, then flushes and closes its backends. */
    public void removeSubsystem(String nqn) throws IOException {
        apply(engine.removeSubsystem(nqn), "remove " + Text.printable(nqn));
    }

    /**
     * Adds a listener, or changes the one with this address, as it was given or as {@link #listeners()} has it. Hosts are
     * told of changes to ANA states and to discovery. Hosts of a subsystem that it no longer offers are disconnected.
     *
     * @throws IllegalArgumentException if it changes the type of service or the acknowledgement timeout of a listener
     */
    public void putListener(Listener listener) throws IOException {
        apply(engine.putListener(listener.spec), "change " + listener.spec.endpoint());
    }

    /** Disconnects the hosts that came through this listener, and releases its address. */
    public void removeListener(URI listener) throws IOException {
        apply(engine.removeListener(NvmeUri.of(listener).endpoint()), "remove " + listener);
    }

    /** The listeners, namespaces and hosts with their counters. It waits neither for storage nor for a change. */
    public TargetStatus status() throws IOException {
        return await(engine.inspect(StatusSnapshot::take), "read the status");
    }

    /** Sets how one of the {@link #listeners()} reaches a group of namespaces, and tells the hosts. */
    public void setAnaState(URI listener, int group, AnaState state) throws IOException {
        TargetLimits.require("the ANA group", group, 1, TargetLimits.MAX_ANA_GROUP);
        await(engine.setAnaState(NvmeUri.of(listener).endpoint(), group, state.code), "change the ANA state");
    }

    /** Disconnects the hosts, waits for the commands that are running, then flushes and closes the backends. */
    @Override
    public void close() throws IOException {
        try {
            await(engine.close(), "stop the target");
        } finally {
            end(trace.getAndSet(null));
        }
    }

    private static void end(@Nullable Trace trace) {
        if (trace != null) {
            trace.release().join();
        }
    }

    @SuppressWarnings("FutureReturnValueIgnored")
    private void apply(ConfigChange change, String attempt) throws IOException {
        if (drainTime == null) {
            await(change, attempt);
            return;
        }
        await(change.applied(), attempt);
        CompletableFuture<Boolean> drained = change.handle((_, failure) -> {
            if (failure != null) {
                LOG.log(System.Logger.Level.ERROR, Futures.message(failure));
            }
            return true;
        });
        await(drained.copy().completeOnTimeout(false, drainTime.toNanos(), TimeUnit.NANOSECONDS), attempt);
    }

    private static <T> T await(CompletableFuture<T> change, String attempt) throws IOException {
        try {
            return change.get(WAIT_SECONDS, TimeUnit.SECONDS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("interrupted while waiting to " + attempt);
        } catch (TimeoutException e) {
            throw new IOException(
                    "cannot " + attempt + " within " + WAIT_SECONDS + " s: check for storage that hangs", e);
        } catch (ExecutionException e) {
            Throwable cause = Objects.requireNonNullElse(e.getCause(), e);
            switch (cause) {
                case IllegalArgumentException _ -> throw new IllegalArgumentException(cause.getMessage(), cause);
                case IllegalStateException _ -> throw new IllegalStateException(cause.getMessage(), cause);
                default -> throw new IOException(cause.getMessage(), cause);
            }
        }
    }

    /** Builds and starts a {@link Target}. A value that cannot work throws {@link IllegalArgumentException}. Not thread-safe. */
    public static final class Builder {
        private final List<ListenerSpec> listeners = new ArrayList<>();
        private final List<Subsystem> subsystems = new ArrayList<>();
        private ReactorSpec reactors = ReactorSpec.DEFAULT;
        private int maxQueues = TargetLimits.DEFAULT_MAX_QUEUES;
        private int maxTransferBytes = TargetLimits.DEFAULT_TRANSFER_BYTES;
        private int inCapsuleBytes = TransportSpec.DEFAULTS.inCapsuleBytes();
        private boolean relaxedOrdering = TransportSpec.DEFAULTS.relaxedOrdering();
        private boolean sharedReceiveQueues = TransportSpec.DEFAULTS.sharedReceiveQueues();
        private @Nullable Path stateDirectory;
        private @Nullable Duration drainTime;
        private @Nullable Path traceFile;
        private long maxTraceBytes = Trace.DEFAULT_BYTES;

        private Builder() {}

        /** Listens on {@code nvme+rdma://HOST[:PORT]} or {@code nvme+tcp://HOST[:PORT]}. With none: TCP on 127.0.0.1:4420. */
        public Builder listen(URI address) {
            return listen(Listener.builder(address).build());
        }

        /** The same with ANA states, referrals or a choice of subsystems. */
        public Builder listen(Listener listener) {
            listeners.add(listener.spec);
            return this;
        }

        /** Serves this subsystem on every listener that offers it. */
        public Builder subsystem(Subsystem subsystem) {
            subsystems.add(Objects.requireNonNull(subsystem));
            return this;
        }

        /** The threads that serve I/O queues. By default one for every two processors, up to 32, as memory allows. */
        public Builder reactors(int count) {
            TargetLimits.require("the number of reactors", count, 1, TargetLimits.MAX_REACTORS);
            reactors = new ReactorSpec(count, reactors.cpus());
            return this;
        }

        /**
         * Pins one reactor to each of these CPUs, such as {@code "0-3,8"}, with its memory on that CPU's NUMA node. The
         * process must be allowed to run on them. If {@link #reactors} is set too, it must be their number.
         */
        public Builder cpus(String list) {
            CpuList cpus = CpuList.parse(list);
            var _ = Platform.system().cpus().pin(cpus);
            reactors = new ReactorSpec(reactors.count(), cpus);
            return this;
        }

        /** The most queues, admin queues included, on each transport. The default is 16384; memory may allow fewer. */
        public Builder maxQueues(int count) {
            maxQueues = TargetLimits.require("the most queues", count, 2, 1 << 20);
            return this;
        }

        /** The largest read or write (MDTS): a power of two from 32 KiB to 4 MiB. The default is 1 MiB; memlock may allow less. */
        public Builder maxTransferBytes(int bytes) {
            if (Integer.bitCount(TargetLimits.require("the largest transfer", bytes, 32 << 10, 4 << 20)) != 1) {
                throw new IllegalArgumentException("the largest transfer must be a power of two, not " + bytes);
            }
            maxTransferBytes = bytes;
            return this;
        }

        /**
         * The largest write that a host may send along with its command: 0, or a multiple of 4 KiB up to 32 KiB. The default
         * is 4 KiB. It is 0 on an RDMA device that cannot receive a command and its data apart.
         */
        public Builder inCapsuleBytes(int bytes) {
            inCapsuleBytes = TransportSpec.requireInCapsuleBytes(bytes);
            return this;
        }

        /** Whether RDMA devices may use PCIe relaxed ordering for the buffers. By default they may. */
        public Builder relaxedOrdering(boolean on) {
            relaxedOrdering = on;
            return this;
        }

        /** Whether RDMA queues share their receive buffers, on devices that allow it. By default they do. */
        public Builder sharedReceiveQueues(boolean on) {
            sharedReceiveQueues = on;
            return this;
        }

        /**
         * Limits how long a change waits for the storage that it removed, once the change itself has been applied. That
         * storage then closes in the background. A failure to flush or close it is logged, not thrown.
         */
        public Builder drainTime(Duration time) {
            if (time.isNegative() || time.toSeconds() >= WAIT_SECONDS) {
                throw new IllegalArgumentException("the drain time must be from 0 to under a minute, not " + time);
            }
            drainTime = time;
            return this;
        }

        /**
         * Where the target keeps what must outlive it. Without one it cannot tell a host that unflushed writes survived a
         * restart, so that host's next flush fails.
         */
        public Builder stateDirectory(Path directory) {
            stateDirectory = Objects.requireNonNull(directory);
            return this;
        }

        /**
         * Records the latest commands and responses, without their data, as pcapng for Wireshark; off unless set. An earlier
         * trace in the file is continued, and a file with other content is refused. It covers every listener.
         */
        public Builder traceFile(Path file) {
            traceFile = Objects.requireNonNull(file);
            return this;
        }

        /** The most that the trace may hold, from 256 KiB; 64 MiB unless set. */
        public Builder maxTraceBytes(long bytes) {
            maxTraceBytes = Trace.requireSize(bytes);
            return this;
        }

        /**
         * Returns once hosts can connect. From this call on the backends are the target's, which closes them if it
         * fails.
         *
         * @throws IllegalArgumentException if the subsystems and listeners clash
         * @throws IOException if it cannot listen, or cannot use its storage, its memory or its trace file
         */
        public Target start() throws IOException {
            Architecture.requireKnown();
            TargetSpec spec = new TargetSpec(
                    listeners.isEmpty()
                            ? List.of(ListenerSpec.of(ListenerSpec.DEFAULT_ENDPOINT))
                            : List.copyOf(listeners),
                    subsystems.stream().map(subsystem -> subsystem.spec).toList(),
                    reactors,
                    maxQueues,
                    maxTransferBytes,
                    new TransportSpec(inCapsuleBytes, relaxedOrdering, sharedReceiveQueues),
                    stateDirectory);
            Target target = create(spec);
            try {
                await(target.engine.start(), "start the target");
                return target;
            } catch (IOException | RuntimeException e) {
                try {
                    target.close();
                } catch (IOException alsoFailed) {
                    e.addSuppressed(alsoFailed);
                }
                throw e;
            }
        }

        private Target create(TargetSpec spec) throws IOException {
            Trace trace;
            try {
                trace = traceFile == null ? null : Trace.acquire(traceFile, maxTraceBytes);
            } catch (IOException | RuntimeException e) {
                TargetEngine.closeBackends(spec.subsystems());
                throw e;
            }
            try {
                Platform platform = trace == null ? Platform.system() : trace.tap(Platform.system());
                return new Target(TargetEngine.create(platform, spec), drainTime, trace);
            } catch (IOException | RuntimeException e) {
                end(trace);
                throw e;
            }
        }
    }
}
