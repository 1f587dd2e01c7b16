package io.nvmf4j.initiator.internal.device;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.machine.CpuPlacement;
import io.nvmf4j.core.os.Architecture;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.trace.Trace;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.ControllerInfo;
import io.nvmf4j.initiator.DiscoveryEntry;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.internal.controller.CleanUps;
import io.nvmf4j.initiator.internal.controller.DiscoveryClient;
import io.nvmf4j.initiator.internal.multipath.MultipathNamespace;
import io.nvmf4j.proto.fabrics.NvmeUri;
import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Opens devices and runs discovery on one platform. They all share its reactors, which run only while something is
 * open. Thread-safe. Unless a trace file is set, the methods that return futures never block, so that a simulator can
 * call them on its only thread.
 */
public final class InitiatorRuntime {
    /**
     * The settings that tests and the simulator change.
     *
     * @param fencing if false, a write in doubt is retried at once. That is unsafe, and shows that a test detects it.
     * @param lendsReactors whether a blocking caller may run an {@link IoReactor} itself
     * @param ioThreads where each {@link IoReactor} runs, once it is needed
     * @param callbacks where futures complete and listeners are called
     */
    public record Tuning(boolean fencing, boolean lendsReactors, List<CpuPlacement> ioThreads, Executor callbacks) {
        public Tuning(boolean fencing, boolean lendsReactors, int ioThreads, Executor callbacks) {
            this(fencing, lendsReactors, IoThreads.anywhere(ioThreads), callbacks);
        }

        /** It reads the system properties, and throws {@link IllegalArgumentException} for a bad one. */
        public static Tuning standard() {
            List<CpuPlacement> ioThreads = IoThreads.choose(
                    System.getProperties(), Runtime.getRuntime().availableProcessors(), Platform.system()::cpus);
            return new Tuning(true, true, ioThreads, FutureCompleter.VIRTUAL_THREADS);
        }
    }

    /** What a device or a discovery call holds until it ends. With a trace file, its platform is a traced one. */
    private record Lease(SharedReactors reactors, Platform platform, Supplier<CompletableFuture<Void>> release) {}

    private static @Nullable InitiatorRuntime system;

    private final Platform platform;
    private final Tuning tuning;
    private @Nullable SharedReactors reactors;
    private int users;

    public InitiatorRuntime(Platform platform, Tuning tuning) {
        this.platform = platform;
        this.tuning = tuning;
    }

    public static synchronized InitiatorRuntime system() {
        if (system == null) {
            Architecture.requireKnown();
            system = new InitiatorRuntime(Platform.system(), Tuning.standard());
        }
        return system;
    }

    public BlockDevice open(URI uri, Options options) throws IOException {
        return Futures.await(openAsync(uri, options), "open " + uri, device -> Futures.detach(device.closeAsync()));
    }

    public CompletableFuture<RemoteDevice> openAsync(URI uri, Options options) {
        NvmeUri address = NvmeUri.of(uri);
        return Futures.attempt(() -> {
            Lease lease = lease(options);
            Reactor control = lease.reactors().control;
            CompletableFuture<RemoteDevice> opened = Futures.on(control, () -> {
                var multipath = new MultipathNamespace(
                        lease.platform(), control, address, options, tuning.fencing(), tuning.callbacks());
                var shared = new SharedChannels(multipath, lease.reactors());
                return multipath
                        .open(shared)
                        .thenApply(_ -> new RemoteDevice(multipath, shared, tuning.callbacks(), lease.release()));
            });
            return Futures.orUndo(opened, lease.release());
        });
    }

    public CompletableFuture<List<DiscoveryEntry>> listAsync(URI service, Options options) {
        NvmeUri address = NvmeUri.of(service);
        return discover(options, client -> client.list(address));
    }

    public CompletableFuture<ControllerInfo> describeAsync(URI subsystem, Options options) {
        NvmeUri address = NvmeUri.of(subsystem);
        return discover(options, client -> client.describe(address));
    }

    private <T> CompletableFuture<T> discover(Options options, Function<DiscoveryClient, CompletableFuture<T>> query) {
        return Futures.attempt(() -> {
            Lease lease = lease(options);
            var client = new DiscoveryClient(lease.platform(), lease.reactors().control, options);
            return Futures.andFinally(Futures.on(client.control(), () -> query.apply(client)), lease.release());
        });
    }

    /** A trace file is opened here, on the caller's thread, since that waits for the disk. */
    private Lease lease(Options options) throws IOException {
        SharedReactors shared = acquire();
        if (options.traceFile().isEmpty()) {
            return new Lease(shared, platform, this::release);
        }
        try {
            Trace trace = Trace.acquire(options.traceFile().get(), options.maxTraceBytes());
            return new Lease(
                    shared,
                    trace.tap(platform),
                    () -> trace.release().thenComposeAsync(_ -> release(), shared.control));
        } catch (IOException | RuntimeException e) {
            Futures.detach(release());
            throw e;
        }
    }

    private synchronized SharedReactors acquire() throws IOException {
        if (reactors == null) {
            reactors = new SharedReactors();
        }
        users++;
        return reactors;
    }

    private synchronized CompletableFuture<Void> release() {
        if (--users == 0 && reactors != null) {
            reactors.stop();
            reactors = null;
        }
        return Futures.done();
    }

    /** The control reactor and the few I/O reactors that all devices share. The control reactor owns it. */
    final class SharedReactors {
        final Reactor control;
        private final List<IoReactor> ioReactors = new ArrayList<>();
        private int next;

        private SharedReactors() throws IOException {
            this.control = platform.startControlReactor("nvmf4j-host-control");
        }

        /** Gives each I/O reactor in turn, and starts it when it is first needed. */
        IoReactor nextIoReactor() throws IOException {
            if (next == ioReactors.size()) {
                ioReactors.add(IoReactor.start(
                        platform,
                        "nvmf4j-host-io-" + (next + 1),
                        tuning.lendsReactors(),
                        tuning.ioThreads().get(next)));
            }
            IoReactor chosen = ioReactors.get(next);
            next = (next + 1) % tuning.ioThreads().size();
            return chosen;
        }

        /** Any thread may call it. */
        private void stop() {
            control.execute(() -> Futures.when(CleanUps.of(control).ended(), _ -> {
                ioReactors.forEach(IoReactor::stop);
                control.stop();
            }));
        }
    }
}
