package io.nvmf4j.initiator.internal.multipath;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.initiator.internal.controller.HostAdminQueue;
import io.nvmf4j.initiator.internal.controller.HostController;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.Fabrics;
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
    /** The size of the zeroed region that replaces Write Zeroes. It is also the largest usable block size. */
    static final int ZEROES_BYTES = 64 * 1024;

    /**
     * What a region is for. Targets must not change the zeroes and payloads that later commands will send.
     *
     * @param queueEntries for a channel's payloads, the size of its queues; otherwise 0
     */
    private record Use(boolean writable, int queueEntries) {
        static final Use DATA = new Use(true, 0);
        static final Use ZEROES = new Use(false, 0);
    }

    private static final System.Logger LOG = System.getLogger(DeviceMemory.class.getName());

    private final Platform platform;
    private final Reactor control;
    private final Map<Region, Use> regions = new LinkedHashMap<>();
    private final Map<HostController, Map<Region, CompletableFuture<Void>>> registered = new LinkedHashMap<>();

    /** The endpoints to which this device has connected through a transport that pins memory. */
    private final Set<Endpoint> pinning = new HashSet<>();

    /** The controllers that are attached, and whose shared channels have yet to connect, with the end of that. */
    private final Map<HostController, CompletableFuture<Void>> connecting = new LinkedHashMap<>();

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
            zeroes = reserve(ZEROES_BYTES, Use.ZEROES);
        }
        return zeroes;
    }

    /** Maps a region for data, before any controller is attached. */
    public Region reserve(long sizeBytes) throws IOException {
        return reserve(sizeBytes, Use.DATA);
    }

    /** Maps the payloads of a channel whose queues have this many entries, before any controller is attached. */
    public Region reservePayloads(long sizeBytes, int entries) throws IOException {
        return reserve(sizeBytes, new Use(false, entries));
    }

    /** Gives a zeroed region for data that every controller can use, now and later. */
    public CompletableFuture<Region> allocate(long sizeBytes) throws IOException {
        return allocate(sizeBytes, Use.DATA);
    }

    /** The same for the payloads of a new channel, whose queues have this many entries. */
    public CompletableFuture<Region> allocatePayloads(long sizeBytes, int entries) throws IOException {
        return allocate(sizeBytes, new Use(false, entries));
    }

    private Region reserve(long sizeBytes, Use use) throws IOException {
        Region region = Region.allocate(sizeBytes);
        regions.put(region, use);
        return region;
    }

    private CompletableFuture<Region> allocate(long sizeBytes, Use use) throws IOException {
        try {
            leaveRoomToReconnect(sizeBytes, use);
        } catch (IOException shortage) {
            // A controller that is connecting or closing holds an unknown part of the room that was counted for it.
            List<CompletableFuture<Void>> changes = new ArrayList<>(connecting.values());
            registered.keySet().stream()
                    .filter(HostController::isClosing)
                    .forEach(closing -> changes.add(closing.closed));
            if (changes.isEmpty()) {
                throw shortage;
            }
            return Futures.ended(Futures.all(changes))
                    .thenComposeAsync(_ -> Futures.attempt(() -> allocate(sizeBytes, use)), control);
        }
        Region region = reserve(sizeBytes, use);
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
        connecting.put(controller, new CompletableFuture<>());
        CompletableFuture<Void> attached =
                Futures.all(List.copyOf(regions.keySet()).stream().map(region -> register(controller, region)));
        Futures.when(controller.closed, failure -> {
            registered.remove(controller);
            endConnecting(controller);
            if (failure != null) {
                quarantined = true;
                String reason = "because the target may still reach it: " + Futures.message(failure);
                LOG.log(Level.ERROR, () -> "the memory of " + controller.uri + " will never be freed, " + reason);
            }
        });
        return attached;
    }

    /** The controller has its regions and its shared queues, or is closed. */
    void endConnecting(HostController controller) {
        CompletableFuture<Void> ended = connecting.remove(controller);
        if (ended != null) {
            Futures.complete(ended);
        }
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

    /**
     * A path that is down pins nothing, but it can reconnect only if it can pin every region and queue again. Any path
     * also needs a page for each queue while that authenticates.
     */
    private void leaveRoomToReconnect(long sizeBytes, Use use) throws IOException {
        LockedMemory budget = platform.lockedMemory();
        Set<Endpoint> down = new HashSet<>(pinning);
        registered.keySet().stream()
                .filter(controller -> !controller.isClosing() && !connecting.containsKey(controller))
                .forEach(controller -> down.remove(controller.uri.endpoint()));
        long queues = regions.values().stream()
                .filter(held -> held.queueEntries() > 0)
                .count();
        long neededBytes = 0;
        for (Endpoint path : pinning) {
            Transport transport = platform.transport(path.transport());
            neededBytes += pinnedBytes(transport, sizeBytes, use) + queues * budget.pageBytes();
            if (down.contains(path)) {
                neededBytes += bytesToConnect(transport);
            }
        }
        if (neededBytes > budget.availableBytes()) {
            String purpose = use.queueEntries() > 0 ? "a queue" : "I/O buffers";
            throw budget.shortage(neededBytes, down.isEmpty() ? purpose : purpose + " and a path that is down");
        }
    }

    private long bytesToConnect(Transport transport) {
        long bytes = pinnedBytes(transport, HostAdminQueue.REGION_BYTES, new Use(true, Fabrics.ADMIN_QUEUE_ENTRIES));
        for (var held : regions.entrySet()) {
            bytes += pinnedBytes(transport, held.getKey().sizeBytes(), held.getValue());
        }
        return bytes;
    }

    private long pinnedBytes(Transport transport, long sizeBytes, Use use) {
        LockedMemory budget = platform.lockedMemory();
        return budget.wholePages(sizeBytes)
                + (use.queueEntries() > 0 ? transport.pinnedBytesPerHostQueue(use.queueEntries(), budget) : 0);
    }

    private CompletableFuture<Void> register(HostController controller, Region region) {
        CompletableFuture<Void> registration =
                Objects.requireNonNull(regions.get(region)).writable()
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
