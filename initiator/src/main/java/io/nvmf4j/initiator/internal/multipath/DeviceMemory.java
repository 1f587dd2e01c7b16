package io.nvmf4j.initiator.internal.multipath;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.initiator.internal.controller.HostController;
import io.nvmf4j.proto.fabrics.Endpoint;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Keeps every region of a device registered with each of its controllers. The control reactor owns it. */
public final class DeviceMemory {
    /** What targets may do with a region. They must not change the zeroes or ranges that other commands will send. */
    public enum Access {
        READ_ONLY,
        READ_WRITE
    }

    /** The size of the zeroed region that replaces Write Zeroes. It is also the largest usable block size. */
    static final int ZEROES_BYTES = 64 * 1024;

    /** About what the admin queue and one I/O queue of a new controller pin. */
    private static final int QUEUE_BYTES = 128 * 1024;

    private static final System.Logger LOG = System.getLogger(DeviceMemory.class.getName());

    private final Platform platform;
    private final Reactor control;
    private final Map<Region, Access> regions = new LinkedHashMap<>();
    private final Map<HostController, Map<Region, CompletableFuture<Void>>> registered = new LinkedHashMap<>();

    /** The endpoints to which this device has connected through a transport that pins memory. */
    private final Set<Endpoint> pinning = new HashSet<>();

    private @Nullable Region zeroes;

    /** Set once a transport has failed to revoke its keys. From then on nothing is freed. */
    private boolean quarantined;

    DeviceMemory(Platform platform, Reactor control) {
        this.platform = platform;
        this.control = control;
    }

    /** The first call maps the region, and must come before any controller is attached. */
    Region zeroes() throws IOException {
        if (zeroes == null) {
            zeroes = reserve(ZEROES_BYTES, Access.READ_ONLY);
        }
        return zeroes;
    }

    /** Maps a region before any controller is attached. */
    public Region reserve(long sizeBytes, Access access) throws IOException {
        Region region = Region.allocate(sizeBytes);
        regions.put(region, access);
        return region;
    }

    /** Gives a zeroed region that every controller can use, now and later. */
    public CompletableFuture<Region> allocate(long sizeBytes, Access access) throws IOException {
        leaveRoomToReconnect(sizeBytes);
        Region region = reserve(sizeBytes, access);
        List<CompletableFuture<Void>> steps = List.copyOf(registered.keySet()).stream()
                .filter(controller -> !controller.isClosing())
                .map(controller -> register(controller, region)
                        .exceptionallyCompose(failure ->
                                controller.isClosing() ? Futures.done() : CompletableFuture.failedFuture(failure)))
                .toList();
        return Futures.orUndo(Futures.all(steps).thenApply(_ -> region), () -> free(region));
    }

    /** Unregisters and unmaps a region, which no command may still use. The future never fails. */
    public CompletableFuture<Void> free(Region region) {
        regions.remove(region);
        List<CompletableFuture<Void>> steps = new ArrayList<>();
        for (var entry : List.copyOf(registered.entrySet())) {
            CompletableFuture<Void> registration = entry.getValue().remove(region);
            HostController controller = entry.getKey();
            if (registration != null) {
                steps.add(Futures.ended(registration).thenCompose(_ -> controller.unregister(region)));
            }
        }
        return Futures.all(steps)
                .handle((_, failure) -> failure == null)
                .thenCompose(safe -> safe ? unmap(List.of(region)) : Futures.done());
    }

    CompletableFuture<Void> attach(HostController controller) throws IOException {
        Endpoint endpoint = controller.uri.endpoint();
        if (platform.transport(endpoint.transport()).pinsMemory()) {
            pinning.add(endpoint);
        }
        registered.put(controller, new LinkedHashMap<>());
        CompletableFuture<Void> attached =
                Futures.all(List.copyOf(regions.keySet()).stream().map(region -> register(controller, region)));
        Futures.when(controller.closed, failure -> {
            registered.remove(controller);
            if (failure != null) {
                quarantined = true;
                String reason = "because the target may still reach it: " + Futures.message(failure);
                LOG.log(Level.ERROR, () -> "the memory of " + controller.uri + " will never be freed, " + reason);
            }
        });
        return attached;
    }

    /** Keeps a region mapped for ever, because its user still holds it. */
    public void abandon(Region region) {
        regions.remove(region);
    }

    /** Every controller must be closed. */
    public CompletableFuture<Void> freeAll() {
        List<Region> all = List.copyOf(regions.keySet());
        regions.clear();
        return unmap(all);
    }

    /** A path that is down pins nothing. But it can reconnect only if it can pin every region again. */
    private void leaveRoomToReconnect(long sizeBytes) throws IOException {
        Set<Endpoint> down = new HashSet<>(pinning);
        registered.keySet().forEach(controller -> down.remove(controller.uri.endpoint()));
        long heldBytes = regions.keySet().stream().mapToLong(Region::sizeBytes).sum();
        long neededBytes = pinning.size() * Region.wholePages(sizeBytes) + down.size() * (heldBytes + QUEUE_BYTES);
        LockedMemory budget = platform.lockedMemory();
        if (!down.isEmpty() && neededBytes > budget.availableBytes()) {
            throw budget.shortage(neededBytes, "I/O buffers and a path that is down");
        }
    }

    private CompletableFuture<Void> register(HostController controller, Region region) {
        CompletableFuture<Void> registration = regions.get(region) == Access.READ_WRITE
                ? controller.register(region)
                : controller.registerReadOnly(region);
        Objects.requireNonNull(registered.get(controller)).put(region, registration);
        return registration;
    }

    private CompletableFuture<Void> unmap(List<Region> unused) {
        if (quarantined) {
            return Futures.done();
        }
        return Futures.ended(Futures.offload(platform.blocking(), control, () -> {
            unused.forEach(Region::free);
            return unused;
        }));
    }
}
