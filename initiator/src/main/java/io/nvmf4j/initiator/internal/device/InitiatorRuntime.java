package io.nvmf4j.initiator.internal.device;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.trace.Trace;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.ControllerInfo;
import io.nvmf4j.initiator.DiscoveryEntry;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.internal.controller.DiscoveryClient;
import io.nvmf4j.initiator.internal.multipath.MultipathNamespace;
import io.nvmf4j.proto.NvmeUri;
import java.io.IOException;
import java.net.URI;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Where devices are opened, on one platform. All of them share its threads, which run only while something is open.
 * Thread-safe. Without a trace, the methods that return futures never block, so a simulator can call them on its only thread.
 */
public final class InitiatorRuntime {
    /**
     * What a simulator sets differently.
     *
     * @param fencing false retries a write in doubt at once, which is unsafe and exists to prove that a test notices
     * @param callersDrive whether a blocking caller may step a worker's reactor; if not, workers are plain data reactors
     * @param callbacks where futures complete and listeners are called
     */
    public record Tuning(boolean fencing, boolean lendsReactors, int maxIoReactors, Executor callbacks) {
        public static Tuning standard() {
            int workers = Math.clamp(Runtime.getRuntime().availableProcessors() / 2, 1, 8);
            return new Tuning(true, true, workers, FutureCompleter.VIRTUAL_THREADS);
        }

        public Tuning withoutFencing() {
            return new Tuning(false, lendsReactors, maxIoReactors, callbacks);
        }
    }

    /** What one device or one question holds until it ends. */
    private record Lease(SharedReactors threads, Supplier<CompletableFuture<Void>> release) {}

    private static final class Default {
        static final InitiatorRuntime INSTANCE = new InitiatorRuntime(Platform.system(), Tuning.standard());
    }

    private final Platform platform;
    private final Tuning tuning;
    private @Nullable SharedReactors reactors;
    private int users;

    public InitiatorRuntime(Platform platform, Tuning tuning) {
        this.platform = platform;
        this.tuning = tuning;
    }

    public static InitiatorRuntime system() {
        return Default.INSTANCE;
    }

    public BlockDevice open(URI uri, Options options) throws IOException {
        return Futures.await(openAsync(uri, options), "open " + uri, device -> Futures.detach(device.closeAsync()));
    }

    public List<DiscoveryEntry> list(URI service, Options options) throws IOException {
        return Futures.await(listAsync(service, options), "read the discovery log of " + service, _ -> {});
    }

    public ControllerInfo describe(URI subsystem, Options options) throws IOException {
        return Futures.await(describeAsync(subsystem, options), "describe " + subsystem, _ -> {});
    }

    public CompletableFuture<RemoteDevice> openAsync(URI uri, Options options) {
        NvmeUri address = NvmeUri.of(uri);
        return Futures.attempt(() -> {
            Lease lease = lease(options);
            SharedReactors shared = lease.threads();
            CompletableFuture<RemoteDevice> opened = Futures.on(shared.control, () -> {
                MultipathNamespace group = new MultipathNamespace(shared, address, options);
                return group.open().thenApply(_ -> new RemoteDevice(group, lease.release()));
            });
            return Futures.orUndo(opened, lease.release());
        });
    }

    public CompletableFuture<List<DiscoveryEntry>> listAsync(URI service, Options options) {
        NvmeUri address = NvmeUri.of(service);
        return withLease(options, shared -> new DiscoveryClient(shared, options).list(address));
    }

    public CompletableFuture<ControllerInfo> describeAsync(URI subsystem, Options options) {
        NvmeUri address = NvmeUri.of(subsystem);
        return withLease(options, shared -> new DiscoveryClient(shared, options).describe(address));
    }

    private <T> CompletableFuture<T> withLease(Options options, Function<SharedReactors, CompletableFuture<T>> job) {
        return Futures.attempt(() -> {
            Lease lease = lease(options);
            SharedReactors shared = lease.threads();
            return Futures.andFinally(Futures.on(shared.control, () -> job.apply(shared)), lease.release());
        });
    }

    /** A trace is opened here, on the caller's thread, since that waits for the disk. */
    private Lease lease(Options options) throws IOException {
        SharedReactors shared = acquire();
        if (options.traceFile().isEmpty()) {
            return new Lease(shared, this::release);
        }
        try {
            Trace trace = Trace.acquire(options.traceFile().get(), options.maxTraceBytes());
            return new Lease(
                    new SharedReactors(shared, trace.tap(platform)),
                    () -> trace.release().thenComposeAsync(_ -> release(), shared.control));
        } catch (IOException | RuntimeException e) {
            Futures.detach(release());
            throw e;
        }
    }

    private synchronized SharedReactors acquire() throws IOException {
        if (reactors == null) {
            reactors = new SharedReactors(platform, tuning);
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
}
