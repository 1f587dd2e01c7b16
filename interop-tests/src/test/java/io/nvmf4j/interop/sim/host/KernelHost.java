package io.nvmf4j.interop.sim.host;

import static io.nvmf4j.interop.sim.world.World.MICROSECOND;
import static io.nvmf4j.interop.sim.world.World.MILLISECOND;
import static io.nvmf4j.interop.sim.world.World.SECOND;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.RdmaSettings;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.interop.sim.storage.BlockValues;
import io.nvmf4j.interop.sim.storage.Call;
import io.nvmf4j.interop.sim.storage.Call.Kind;
import io.nvmf4j.interop.sim.storage.Disk;
import io.nvmf4j.interop.sim.storage.DiskHandle;
import io.nvmf4j.interop.sim.target.Configuration;
import io.nvmf4j.interop.sim.target.SimNamespace;
import io.nvmf4j.interop.sim.world.HostAdapter;
import io.nvmf4j.interop.sim.world.SimProcess;
import io.nvmf4j.interop.sim.world.Topology;
import io.nvmf4j.interop.sim.world.World;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.admin.NamespaceIds;
import io.nvmf4j.proto.fabrics.ConnectData;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.nvm.Io;
import io.nvmf4j.rdma.sim.LinuxKeys;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/**
 * A host that treats namespaces as Linux does, and so relies on the target to keep its commands from reaching another
 * disk. It uses every namespace of one subsystem through one controller. After a reconnect it resumes I/O before it
 * rescans the namespaces, and it goes on sending I/O during a rescan. It retries nothing and fences nothing. On RDMA,
 * each command has a key of its own, which the target may invalidate.
 */
public final class KernelHost {
    private static final int MAX_CALLS = 4;

    public final SimProcess process;

    private final HostEnvironment env;
    private final World world;
    private final String name;
    private final ConnectData identity;
    private final Reactor reactor;
    private final Region region;
    private final Call[] calls = new Call[MAX_CALLS];
    private final Map<Integer, DiskHandle> disks = new TreeMap<>();
    private final CompletableFuture<Void> stopped = new CompletableFuture<>();
    private final Set<Endpoint> usedPaths = new LinkedHashSet<>();
    private final Timer reconnectTimer;
    private final List<LinuxKeys> keys;
    private Endpoint path;
    private boolean changesPaths;
    private KernelController controller;
    private boolean connected;
    private boolean scanning;
    private boolean scanAgain;
    private boolean stopping;
    private int callsLeft;

    /** Completes once no call is pending. */
    private CompletableFuture<Void> drained = CompletableFuture.completedFuture(null);

    /** If a host that uses the library has the same number, this is that machine's kernel, with the same host NQN. */
    public KernelHost(HostEnvironment env, int number, String nqn) {
        this.env = env;
        this.world = env.world;
        this.name = "host " + number + ", a kernel";
        this.path = world.pick(env.configuration.paths);
        this.identity = new ConnectData(
                new UUID(1, number), ConnectData.ANY_CONTROLLER, nqn, env.configuration.addHost(number, false));
        HostAdapter adapter = env.topology.attach(number);
        this.keys = adapter.useLinuxKeys();
        this.process = new SimProcess(
                world, name, LockedMemory.UNLIMITED, adapter.transports().toArray(Transport[]::new));
        this.reactor = process.startControlReactor("kernel");
        this.changesPaths = !env.gentle;
        this.reconnectTimer = reactor.timer(this::connect);
        try {
            this.region = Region.allocate((KernelController.FIRST_IO_PAGE + MAX_CALLS + 1L) * Region.PAGE_BYTES);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public void open() {
        reactor.execute(this::connect);
    }

    /** Makes this many calls at random, as long as it has a disk and a connection for them. */
    public void start(int count) {
        callsLeft = count;
        thinkThenCall();
    }

    /** Whether it has just the disks that its subsystem is configured with. */
    public boolean isUpToDate() {
        return connected
                && !scanning
                && env.configuration.namespacesOf(identity.subsystemNqn()).stream()
                        .allMatch(namespace -> namespace.isEnabled()
                                ? disks.containsKey(namespace.nsid)
                                        && disks.get(namespace.nsid).disk == namespace.disk()
                                        && !disks.get(namespace.nsid).isOutdated()
                                : !disks.containsKey(namespace.nsid));
    }

    /** Checks that after the last fault it finds every disk by itself, and can read it. */
    public void checkProgress() {
        callsLeft = 0;
        changesPaths = false;
        usedPaths.add(path);
        if (usedPaths.size() > 1
                && !isUpToDate()
                && env.configuration.namespaces.stream().anyMatch(this::hasReusedUuid)) {
            revisitPaths();
        }
        long deadlineNanos = world.nowNanos + HostEnvironment.RECOVERY_NANOS;
        while (!probe()) {
            if (world.nowNanos > deadlineNanos) {
                throw new AssertionError("calls of " + name + " still fail long after the last fault");
            }
            world.pass(SECOND);
        }
        world.counts.count("end: a kernel has every disk");
    }

    /** Reads a namespace's first block. The future says whether that succeeded. No other call may be pending. */
    public CompletableFuture<Boolean> read(int nsid) {
        return CompletableFuture.completedFuture(null).thenComposeAsync(_ -> call(nsid, Kind.READ, 0), reactor);
    }

    /** Sends a read to the large disk, and does not wait for it. */
    public void readBulk() {
        reactor.execute(() -> {
            var _ = controller.io.send(slot -> {
                Io.blocks(slot.command, Opcode.READ, Configuration.BULK_NSID, 0, Region.PAGE_BYTES / 512, false);
                slot.data.set(region, offsetOf(MAX_CALLS), Region.PAGE_BYTES);
            });
        });
    }

    public void close() {
        stopping = true;
        callsLeft = 0;
        reactor.execute(() -> {
            reconnectTimer.cancel();
            controller.close();
            var _ = controller.closed.thenRun(() -> stopped.complete(null));
        });
        world.finish(name + " to disconnect", stopped).join();
        reactor.execute(region::free);
        reactor.stop();
        world.await("the thread of " + name + " to end", HostEnvironment.RECOVERY_NANOS, process::hasEnded);
        process.exit();
        keys.forEach(each -> world.counts.add("kernel: the target invalidated a key", each.remoteInvalidations()));
    }

    private boolean probe() {
        world.await(
                name + ", to find its disks", HostEnvironment.RECOVERY_NANOS, () -> drained.isDone() && isUpToDate());
        return List.copyOf(disks.keySet()).stream()
                .allMatch(nsid -> world.finish("a read of " + name, read(nsid)).join());
    }

    /**
     * Reconnects on each path that it has used. The target keeps a new disk with the old one's UUID inactive until the
     * host has seen the namespace absent on all of them.
     */
    private void revisitPaths() {
        for (Endpoint used : List.copyOf(usedPaths)) {
            world.await(name + ", to connect", HostEnvironment.RECOVERY_NANOS, () -> connected);
            KernelController old = controller;
            path = used;
            reactor.execute(old::close);
            world.await(
                    name + ", to use " + used, HostEnvironment.RECOVERY_NANOS, () -> controller != old && connected);
            world.pass(3 * SECOND);
        }
    }

    private boolean hasReusedUuid(SimNamespace namespace) {
        return env.configuration.disks.withUuid(namespace.disk().uuid).size() > 1
                || namespace.disk().generation() > 0;
    }

    private void connect() {
        usedPaths.add(path);
        var settings =
                new HostSession.Settings(Topology.addressOf(path), null, -1, false, false, RdmaSettings.DEFAULTS);
        HostSession session = process.transport(path.transport()).openSession(process, reactor, settings);
        KernelController next = new KernelController(reactor, session, region, identity);
        controller = next;
        world.expect("a kernel's connection", next.open().handle((_, failure) -> {
            if (failure == null && !next.isClosing()) {
                world.note(name + ", is connected");
                connected = true;
                awaitEvent(next);
                scan(next);
            } else {
                onFailure(next, failure);
            }
            return null;
        }));
        world.expect("a kernel's reconnect", next.closed.thenRun(() -> {
            connected = false;
            scanning = false;
            path = changesPaths && world.oneIn(4) ? world.pick(env.configuration.paths) : path;
            if (!stopping) {
                reconnectTimer.start(world.randomNanos(50 * MILLISECOND, 3 * SECOND));
            }
        }));
    }

    private void onFailure(KernelController failed, Throwable failure) {
        if (failure != null && !(Devices.causeOf(failure) instanceof IOException)) {
            world.fail(name + ", failed: " + failure, failure);
        }
        failed.close();
    }

    private void awaitEvent(KernelController on) {
        var _ = on.nextEvent().thenRun(() -> {
            awaitEvent(on);
            scan(on);
        });
    }

    private void scan(KernelController on) {
        scanAgain = scanning;
        if (scanning || on.isClosing()) {
            return;
        }
        scanning = true;
        var _ = read(
                        on,
                        command -> Admin.getLog(
                                command,
                                Admin.LOG_CHANGED_NAMESPACES,
                                Command.ALL_NAMESPACES,
                                0,
                                Region.PAGE_BYTES,
                                false))
                .thenCompose(_ -> read(on, command -> Admin.identify(command, Admin.CNS_ACTIVE_NAMESPACES, 0)))
                .thenCompose(page -> {
                    List<Integer> listed = Arrays.stream(page.asSlice(0, 64).toArray(JAVA_INT))
                            .boxed()
                            .toList();
                    CompletableFuture<Void> steps = CompletableFuture.completedFuture(null);
                    for (SimNamespace namespace : env.configuration.namespacesOf(identity.subsystemNqn())) {
                        steps = steps.thenCompose(
                                _ -> listed.contains(namespace.nsid) ? identify(on, namespace) : drop(namespace));
                    }
                    return steps;
                })
                .whenComplete((_, failure) -> {
                    if (failure != null) {
                        onFailure(on, failure);
                    } else if (!on.isClosing()) {
                        scanning = false;
                        if (scanAgain) {
                            scan(on);
                        }
                    }
                });
    }

    /** A disk with other identifiers is dropped, and the new one is left to the next scan. */
    private CompletableFuture<Void> identify(KernelController on, SimNamespace namespace) {
        Disk certain = env.operator.isSettled() ? namespace.disk() : null;
        int evictions = env.configuration.evictions(namespace, identity.hostNqn());
        return read(on, command -> Admin.identify(command, Admin.CNS_NAMESPACE_IDS, namespace.nsid))
                .thenApply(page -> NamespaceIds.readFrom(page).uuid())
                .exceptionallyCompose(failure -> Devices.causeOf(failure) instanceof KernelQueue.Refused
                        ? CompletableFuture.completedFuture(null)
                        : CompletableFuture.failedFuture(failure))
                .thenCompose(uuid -> {
                    DiskHandle known = disks.get(namespace.nsid);
                    if (uuid == null || (known != null && !known.disk.uuid.equals(uuid))) {
                        return drop(namespace);
                    } else if (known == null) {
                        boolean unchanged = evictions == env.configuration.evictions(namespace, identity.hostNqn());
                        List<Disk> named = env.configuration.disks.withUuid(uuid);
                        add(
                                on,
                                namespace,
                                named.size() == 1 && named.getFirst().generation() == 0
                                        ? named.getFirst()
                                        : unchanged ? certain : null);
                    }
                    return CompletableFuture.completedFuture(null);
                });
    }

    /** The disk is null if the simulator cannot tell which of those with that UUID the host has seen. */
    private void add(KernelController on, SimNamespace namespace, Disk disk) {
        if (disk == null) {
            reactor.after(Duration.ofSeconds(1), () -> scan(on));
        } else {
            world.note(name + ", finds " + disk + " as " + namespace);
            disks.put(namespace.nsid, new DiskHandle(world, disk));
        }
    }

    /** The scan goes on once the calls on the disk have ended. */
    private CompletableFuture<Void> drop(SimNamespace namespace) {
        if (!disks.containsKey(namespace.nsid)) {
            return CompletableFuture.completedFuture(null);
        }
        callAtRandom();
        world.note(name + ", drops " + disks.remove(namespace.nsid).disk);
        world.counts.count("kernel: dropped a disk");
        return drained;
    }

    /** Each step of a scan races with a call. */
    private CompletableFuture<MemorySegment> read(KernelController on, Consumer<Command> build) {
        callAtRandom();
        return on.read(build);
    }

    private void thinkThenCall() {
        long mostNanos = world.oneIn(10) ? 3 * SECOND : 500 * MICROSECOND;
        world.after(world.randomNanos(mostNanos / 100, mostNanos), () -> {
            if (callsLeft > 0) {
                callsLeft--;
                reactor.execute(this::callAtRandom);
                thinkThenCall();
            }
        });
    }

    private void callAtRandom() {
        if (!disks.isEmpty()) {
            int nsid = world.pick(List.copyOf(disks.keySet()));
            var _ = call(nsid, world.oneIn(2) ? Kind.READ : Kind.WRITE, world.random.nextInt(BlockValues.COUNT));
        }
    }

    private CompletableFuture<Boolean> call(int nsid, Kind kind, int block) {
        int index = Arrays.asList(calls).indexOf(null);
        DiskHandle diskHandle = disks.get(nsid);
        if (index < 0 || diskHandle == null || !connected || controller.isClosing()) {
            return CompletableFuture.completedFuture(false);
        }
        Call call = diskHandle.begin(name, kind, block, 1);
        world.note(call + " begins");
        calls[index] = call;
        drained = drained.isDone() ? new CompletableFuture<>() : drained;
        MemorySegment data = region.segment().asSlice(offsetOf(index), diskHandle.disk.blockSize);
        BlockValues.fill(data, kind == Kind.WRITE ? call.valueFor(block) : -1);
        return controller
                .io
                .send(slot -> {
                    Io.blocks(slot.command, kind == Kind.WRITE ? Opcode.WRITE : Opcode.READ, nsid, block, 1, false);
                    slot.data.set(region, offsetOf(index), diskHandle.disk.blockSize);
                })
                .handle((_, failure) -> {
                    Call.Outcome outcome = outcomeOf(failure);
                    world.note(call + ": " + outcome + (failure == null ? "" : ", " + failure.getMessage()));
                    world.counts.count("kernel: call " + (failure == null ? "succeeded" : "failed"));
                    diskHandle.end(call, outcome, data);
                    calls[index] = null;
                    if (Arrays.stream(calls).allMatch(Objects::isNull)) {
                        drained.complete(null);
                    }
                    return call.succeeded();
                });
    }

    private static Call.Outcome outcomeOf(Throwable failure) {
        return switch (failure) {
            case null -> Call.Outcome.SUCCEEDED;
            case KernelQueue.Refused refused
            when Status.code(refused.status) == Status.INVALID_NAMESPACE -> Call.Outcome.FAILED_UNTOUCHED;
            case KernelQueue.Refused _ -> Call.Outcome.FAILED;
            default -> Call.Outcome.UNKNOWN;
        };
    }

    private static long offsetOf(int call) {
        return (long) (KernelController.FIRST_IO_PAGE + call) * Region.PAGE_BYTES;
    }
}
