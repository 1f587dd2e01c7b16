package io.nvmf4j.interop.sim.host;

import static io.nvmf4j.interop.sim.world.World.SECOND;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.internal.device.InitiatorRuntime;
import io.nvmf4j.initiator.internal.device.RemoteDevice;
import io.nvmf4j.interop.sim.target.SimNamespace;
import io.nvmf4j.interop.sim.world.EditingTransport;
import io.nvmf4j.interop.sim.world.HostAdapter;
import io.nvmf4j.interop.sim.world.SimProcess;
import io.nvmf4j.interop.sim.world.World;
import io.nvmf4j.proto.fabrics.NvmeUri;
import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;

/** One run of a process that uses the library, with a device on each of its namespaces. */
public final class Client {
    public final HostProfile profile;
    public final HostAdapter adapter;
    public final SimProcess process;
    public final List<SimNamespace> namespaces;
    public final List<Workload> workloads = new ArrayList<>();

    /** How long faults have paused it in all. Its calls' deadlines are extended by this. */
    public long pausedNanos;

    final HostEnvironment env;
    final String name;

    private final World world;
    private final InitiatorRuntime host;
    private final ResourceChurn churn;
    private boolean ready;

    public Client(HostEnvironment env, HostProfile profile, List<SimNamespace> namespaces) {
        this.env = env;
        this.world = env.world;
        this.profile = profile;
        this.namespaces = namespaces;
        this.name = "host " + profile.number();
        this.adapter = env.topology.attach(profile.number());
        this.process = new SimProcess(
                world,
                name,
                profile.smallMemlock() ? namespaces.size() * (2L << 20) : LockedMemory.UNLIMITED,
                adapter.transports()
                        .map(real -> new EditingTransport(real, env.foreign, () -> env.onSession.run()))
                        .toArray(Transport[]::new));
        adapter.memlock().limitBytes(process.lockedMemory().limitBytes());
        this.host =
                new InitiatorRuntime(process, new InitiatorRuntime.Tuning(env.fencing, false, 2, process.blocking()));
        this.churn = new ResourceChurn(env);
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

    public boolean isChurnOver() {
        return churn.isOver();
    }

    /** Opens each device as soon as the target lets it. */
    public CompletableFuture<Void> open() {
        CompletableFuture<Void> steps = CompletableFuture.completedFuture(null);
        for (SimNamespace namespace : namespaces) {
            steps = steps.thenCompose(_ -> open(namespace)).thenAccept(workloads::add);
        }
        return steps.thenRun(() -> ready = true);
    }

    /** Closes a device, and opens whatever disk its namespace has now. Nothing else may be going on. */
    public Workload reopen(Workload old) {
        ready = false;
        old.close();
        Workload fresh = world.finish(name + " to open " + old.namespace + " again", open(old.namespace))
                .join();
        workloads.set(workloads.indexOf(old), fresh);
        ready = true;
        return fresh;
    }

    /** May open and close a spare queue or buffer. */
    public void maybeChurn() {
        if (ready) {
            churn.maybeStart(world.pick(workloads));
        }
    }

    /** Kills the process, which then shuts down cut off from the network. Returns its successor, not yet opened. */
    public Client kill() {
        ready = false;
        adapter.cutOff();
        process.kill();
        for (Workload workload : workloads) {
            workload.onKilled();
            Devices.abandon(workload.device);
        }
        world.when(() -> process.hasEnded() && churn.isOver(), process::exit);
        return new Client(env, profile, namespaces);
    }

    public void close() {
        ready = false;
        workloads.forEach(Workload::close);
        world.await("the threads of " + name + " to end", HostEnvironment.RECOVERY_NANOS, process::hasEnded);
        process.exit();
    }

    private CompletableFuture<Workload> open(SimNamespace namespace) {
        CompletableFuture<Workload> opened = new CompletableFuture<>();
        attempt(namespace, opened);
        return opened;
    }

    /**
     * Retries if the namespace changes while it is opened, since the simulator could not tell which disk the device
     * has.
     */
    private void attempt(SimNamespace namespace, CompletableFuture<Workload> opened) {
        String nqn = profile.options().hostNqn();
        world.when(
                () -> env.operator.isSettled() && env.configuration.offers(namespace, nqn) && process.pauses == 0,
                () -> {
                    world.note(name + " opens " + namespace);
                    int evictions = env.configuration.evictions(namespace, nqn);
                    world.expect(
                            "opening " + namespace,
                            openDevice(namespace)
                                    .thenCompose(device -> setUp(namespace, device, evictions))
                                    .handle((workload, failure) -> {
                                        if (failure == null) {
                                            return opened.complete(workload);
                                        } else if (!(Devices.causeOf(failure) instanceof IOException)) {
                                            throw new CompletionException(failure);
                                        }
                                        world.note(name + " cannot open " + namespace + ": "
                                                + Devices.causeOf(failure).getMessage());
                                        world.counts.count("open: failed");
                                        world.after(SECOND, () -> attempt(namespace, opened));
                                        return false;
                                    }));
                });
    }

    private CompletableFuture<RemoteDevice> openDevice(SimNamespace namespace) {
        List<URI> uris = env.configuration.paths.stream()
                .map(path -> new NvmeUri(path, namespace.nqn, namespace.nsid).toUri())
                .toList();
        Options.Builder options = profile.options().toBuilder();
        uris.stream().skip(1).forEach(options::addPath);
        return host.openAsync(uris.getFirst(), options.build());
    }

    private CompletableFuture<Workload> setUp(SimNamespace namespace, RemoteDevice device, int evictions) {
        return device.allocateAsync((long) Workload.CALLERS * Workload.MAX_BLOCKS * namespace.disk().blockSize)
                .thenCompose(buffer ->
                        env.configuration.evictions(namespace, profile.options().hostNqn()) == evictions
                                ? CompletableFuture.completedFuture(
                                        new Workload(this, namespace, evictions, device, buffer))
                                : CompletableFuture.failedFuture(new IOException("it has changed meanwhile")))
                .thenCompose(workload -> profile.polledDepth() == 0
                        ? CompletableFuture.completedFuture(workload)
                        : device.openQueueAsync(profile.polledDepth())
                                .thenApply(queue -> workload.use(queue, process.newestPollingThread())))
                .exceptionallyCompose(
                        failure -> device.closeAsync().thenCompose(_ -> CompletableFuture.failedFuture(failure)));
    }
}
