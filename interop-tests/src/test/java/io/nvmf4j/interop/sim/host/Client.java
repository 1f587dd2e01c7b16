package io.nvmf4j.interop.sim.host;

import static io.nvmf4j.interop.sim.world.World.SECOND;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.internal.device.InitiatorRuntime;
import io.nvmf4j.initiator.internal.device.RemoteDevice;
import io.nvmf4j.interop.sim.target.Volume;
import io.nvmf4j.interop.sim.world.Adapter;
import io.nvmf4j.interop.sim.world.Disguise;
import io.nvmf4j.interop.sim.world.Node;
import io.nvmf4j.interop.sim.world.World;
import io.nvmf4j.proto.NvmeUri;
import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;

/** One life of a process that uses the library, with a device on each of its volumes. The world's thread owns it. */
public final class Client {
    public final Habits habits;
    public final Adapter adapter;
    public final Node node;
    public final List<Volume> volumes;
    public final List<Workload> workloads = new ArrayList<>();

    /** For how long it has been made to stand still. */
    public long excusedNanos;

    final Site site;
    final String name;

    private final World world;
    private final InitiatorRuntime host;
    private final Churn churn;
    private boolean ready;

    public Client(Site site, Habits habits, List<Volume> volumes) {
        this.site = site;
        this.world = site.world;
        this.habits = habits;
        this.volumes = volumes;
        this.name = "host " + habits.number();
        this.adapter = site.wires.attach(habits.number());
        this.node = new Node(
                world,
                name,
                habits.smallMemlock() ? volumes.size() * (2L << 20) : LockedMemory.UNLIMITED,
                adapter.transports()
                        .map(real -> new Disguise(real, site.foreign, () -> site.onSession.run()))
                        .toArray(Transport[]::new));
        this.host = new InitiatorRuntime(node, new InitiatorRuntime.Tuning(site.fencing, false, 2, node.blocking()));
        this.churn = new Churn(site);
    }

    /** Whether all its devices are open. */
    public boolean isReady() {
        return ready;
    }

    public boolean isIdle() {
        for (Workload workload : workloads) {
            if (!workload.isDone()) {
                return false;
            }
        }
        return ready;
    }

    public boolean isCalm() {
        return churn.isOver();
    }

    /** Opens each device as soon as the target lets it. */
    public CompletableFuture<Void> open() {
        CompletableFuture<Void> steps = CompletableFuture.completedFuture(null);
        for (Volume volume : volumes) {
            steps = steps.thenCompose(_ -> open(volume)).thenAccept(workloads::add);
        }
        return steps.thenRun(() -> ready = true);
    }

    /** Closes a device, and opens whatever its volume has now. Nothing else may be going on. */
    public Workload reopen(Workload old) {
        ready = false;
        old.close();
        Workload fresh = world.finish(name + " to open " + old.volume + " again", open(old.volume))
                .join();
        workloads.set(workloads.indexOf(old), fresh);
        ready = true;
        return fresh;
    }

    /** Perhaps opens and closes something, because this is an awkward moment for that. */
    public void stir() {
        if (ready) {
            churn.perhaps(world.pick(workloads));
        }
    }

    /** Kills the process, which then closes down in isolation. Gives its successor, which has opened nothing yet. */
    public Client kill() {
        ready = false;
        adapter.cutOff();
        node.kill();
        for (Workload workload : workloads) {
            workload.onKilled();
            Devices.abandon(workload.device);
        }
        world.when(() -> node.hasEnded() && churn.isOver(), node::exit);
        return new Client(site, habits, volumes);
    }

    public void close() {
        ready = false;
        workloads.forEach(Workload::close);
        world.await("the threads of " + name + " to end", Site.HEALING_NANOS, node::hasEnded);
        node.exit();
    }

    private CompletableFuture<Workload> open(Volume volume) {
        CompletableFuture<Workload> opened = new CompletableFuture<>();
        attempt(volume, opened);
        return opened;
    }

    /** Only a volume that stays as it is while it is opened says which disk a device has. */
    private void attempt(Volume volume, CompletableFuture<Workload> opened) {
        String nqn = habits.options().hostNqn();
        world.when(
                () -> site.operator.isSettled() && site.configuration.offers(volume, nqn) && node.pauses == 0, () -> {
                    world.note(name + " opens " + volume);
                    int evictions = site.configuration.evictions(volume, nqn);
                    world.expect(
                            "opening " + volume,
                            openDevice(volume)
                                    .thenCompose(device -> equip(volume, device, evictions))
                                    .handle((workload, failure) -> {
                                        if (failure == null) {
                                            return opened.complete(workload);
                                        } else if (!(Devices.causeOf(failure) instanceof IOException)) {
                                            throw new CompletionException(failure);
                                        }
                                        world.note(name + " cannot open " + volume + ": "
                                                + Devices.causeOf(failure).getMessage());
                                        world.tally.count("open: failed");
                                        world.after(SECOND, () -> attempt(volume, opened));
                                        return false;
                                    }));
                });
    }

    private CompletableFuture<RemoteDevice> openDevice(Volume volume) {
        List<URI> uris = site.configuration.paths.stream()
                .map(path -> new NvmeUri(path, volume.nqn, volume.nsid).toUri())
                .toList();
        Options.Builder options = habits.options().toBuilder();
        uris.stream().skip(1).forEach(options::addPath);
        return host.openAsync(uris.getFirst(), options.build());
    }

    private CompletableFuture<Workload> equip(Volume volume, RemoteDevice device, int evictions) {
        return device.allocateAsync((long) Workload.CALLERS * Workload.MAX_BLOCKS * volume.disk().blockSize)
                .thenCompose(buffer ->
                        site.configuration.evictions(volume, habits.options().hostNqn()) == evictions
                                ? CompletableFuture.completedFuture(
                                        new Workload(this, volume, evictions, device, buffer))
                                : CompletableFuture.failedFuture(new IOException("it has changed meanwhile")))
                .thenCompose(workload -> habits.polledDepth() == 0
                        ? CompletableFuture.completedFuture(workload)
                        : device.openQueueAsync(habits.polledDepth())
                                .thenApply(queue -> workload.use(queue, node.newestPolledLoop())))
                .exceptionallyCompose(
                        failure -> device.closeAsync().thenCompose(_ -> CompletableFuture.failedFuture(failure)));
    }
}
