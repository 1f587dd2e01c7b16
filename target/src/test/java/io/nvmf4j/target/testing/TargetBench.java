package io.nvmf4j.target.testing;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.machine.CpuTopology;
import io.nvmf4j.core.machine.RdmaDeviceInfo;
import io.nvmf4j.core.machine.RdmaSysfs;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.MemoryLimits;
import io.nvmf4j.core.reactor.EpollSelector;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.core.transport.RdmaSettings;
import io.nvmf4j.core.transport.TargetCosts;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.core.transport.TransportDevice;
import io.nvmf4j.core.transport.TransportListener;
import io.nvmf4j.proto.admin.NamespaceIds;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.TransportType;
import io.nvmf4j.target.Statuses;
import io.nvmf4j.target.TargetStatus;
import io.nvmf4j.target.internal.engine.TargetEngine;
import io.nvmf4j.target.internal.spec.Credentials;
import io.nvmf4j.target.internal.spec.DerivedIds;
import io.nvmf4j.target.internal.spec.ListenerSpec;
import io.nvmf4j.target.internal.spec.NamespacePolicy;
import io.nvmf4j.target.internal.spec.NamespaceSpec;
import io.nvmf4j.target.internal.spec.ReactorSpec;
import io.nvmf4j.target.internal.spec.SubsystemSpec;
import io.nvmf4j.target.internal.spec.TargetLimits;
import io.nvmf4j.target.internal.spec.TargetSpec;
import io.nvmf4j.target.internal.spec.TransportSpec;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.random.RandomGenerator;
import java.util.stream.IntStream;

/** A real target on one thread, with a clock and a transport that the test works by hand. */
public final class TargetBench implements Platform, Transport, AutoCloseable {
    public static final String NQN = "nqn.2026-12.org.example:vol";
    public static final Endpoint FIRST = new Endpoint(TransportType.RDMA, "127.0.0.1", 1);
    public static final Endpoint SECOND = new Endpoint(TransportType.RDMA, "127.0.0.1", 2);

    private static final Random RANDOM = new Random(1);

    public final Map<Integer, Acceptor> acceptors = new HashMap<>();
    public final Map<Integer, TransportListener.Settings> listenerSettings = new HashMap<>();
    public final List<Reactor> reactors = new ArrayList<>();
    public long lockedBytes = LockedMemory.UNLIMITED;
    public int maxQueues = TargetLimits.DEFAULT_MAX_QUEUES;
    public MemoryLimits memory = new MemoryLimits(4L << 30, 16L << 30);
    public boolean pinsMemory = true;
    public int bytesPerEntry = FakeCosts.BYTES_PER_ENTRY;
    public TransportSpec transport = TransportSpec.DEFAULTS;
    public int reactorCount = 2;
    public CpuTopology cpus = Platform.super.cpus();
    public int transferBytes = TargetLimits.DEFAULT_TRANSFER_BYTES;
    public Path stateDirectory;
    public boolean addressIsGone;
    public RdmaSysfs sysfs;

    /** The device on which connections arrive, or null as on TCP. */
    public TransportDevice device;

    public TargetEngine engine;

    /** While set, it gets the blocking tasks, which then do not run. */
    public List<Runnable> heldTasks;

    private long nowNanos;

    /** The subsystem {@link #NQN}, open to any host. */
    public static SubsystemSpec subsystem(Backend... disks) {
        return subsystem(NQN, Set.of(), disks);
    }

    /** With no hosts it is open to any. */
    public static SubsystemSpec subsystem(String nqn, Set<String> hosts, Backend... disks) {
        return subsystem(nqn, hosts, namespaces(disks), Map.of());
    }

    public static SubsystemSpec subsystem(List<NamespaceSpec> namespaces) {
        return subsystem(NQN, Set.of(), namespaces, Map.of());
    }

    /** The policy is that of the first namespace. */
    public static SubsystemSpec subsystem(NamespacePolicy policy, Backend... disks) {
        List<NamespaceSpec> namespaces = new ArrayList<>(namespaces(disks));
        namespaces.set(
                0,
                new NamespaceSpec(1, disks[0], namespaces.getFirst().ids(), 1, policy, disks[0].identity(), Set.of()));
        return subsystem(namespaces);
    }

    public static SubsystemSpec subsystem(
            String nqn, Set<String> hosts, List<NamespaceSpec> namespaces, Map<String, Credentials> credentials) {
        SubsystemSpec.Access access =
                hosts.isEmpty() ? SubsystemSpec.Access.ANY_HOST : SubsystemSpec.Access.LISTED_HOSTS;
        int queues = TargetLimits.MAX_IO_QUEUES_PER_CONTROLLER;
        return new SubsystemSpec(nqn, namespaces, access, hosts, 1, 1000, "serial", "model", "1", queues, credentials);
    }

    public static List<NamespaceSpec> namespaces(Backend... disks) {
        return IntStream.range(0, disks.length)
                .mapToObj(i -> namespace(
                        i + 1, disks[i], new NamespaceIds(DerivedIds.of(disks[i].identity()), new UUID(0, 0), 0), 1))
                .toList();
    }

    public TargetBench serve(Disk... disks) throws IOException {
        return serve(subsystem(disks));
    }

    public TargetBench serve(SubsystemSpec... subsystems) throws IOException {
        List<ListenerSpec> listeners = List.of(ListenerSpec.of(FIRST), ListenerSpec.of(SECOND));
        engine = TargetEngine.create(
                this,
                new TargetSpec(
                        listeners,
                        List.of(subsystems),
                        ReactorSpec.of(reactorCount),
                        maxQueues,
                        transferBytes,
                        transport,
                        stateDirectory));
        await(engine.start());
        return this;
    }

    /** Adds or changes a subsystem, and waits until the change has drained. */
    public void put(SubsystemSpec subsystem) {
        await(engine.putSubsystem(subsystem));
    }

    public TargetStatus status() {
        return await(Statuses.of(engine));
    }

    public void settle() {
        while (reactors.stream().mapToInt(Reactor::turn).sum()
                        + reactors.stream().mapToInt(Reactor::turn).sum()
                > 0) {}
    }

    public <T> T await(CompletableFuture<T> future) {
        settle();
        if (!future.isDone()) {
            throw new AssertionError("it has not ended");
        }
        return future.join();
    }

    /** Lets time pass with no reactor running, as in a pause of the process. */
    public void pause(Duration time) {
        nowNanos += time.toNanos();
    }

    public void elapse(Duration time) {
        pause(time);
        settle();
    }

    public int heldPages() {
        return await(engine.heldPages());
    }

    @Override
    public void close() {
        await(engine.close());
        reactors.forEach(Reactor::close);
    }

    @Override
    public Reactor startControlReactor(String name) throws IOException {
        return newReactor(name);
    }

    @Override
    public Reactor startDataReactor(String name) throws IOException {
        return newReactor(name);
    }

    @Override
    public Reactor newReactor(String name) throws IOException {
        reactors.add(new Reactor(name, () -> nowNanos, new EpollSelector()));
        return reactors.getLast();
    }

    @Override
    public Executor blocking() {
        return task -> {
            if (heldTasks != null) {
                heldTasks.add(task);
            } else {
                reactors.getFirst().execute(task);
            }
        };
    }

    @Override
    public RandomGenerator random() {
        return RANDOM;
    }

    @Override
    public LockedMemory lockedMemory() {
        return new LockedMemory(lockedBytes);
    }

    @Override
    public MemoryLimits memory() {
        return memory;
    }

    @Override
    public CpuTopology cpus() {
        return cpus;
    }

    @Override
    public InetAddress resolve(String host) {
        return InetAddress.ofLiteral(host);
    }

    @Override
    public Transport transport(TransportType type) {
        return this;
    }

    @Override
    public TransportType type() {
        return TransportType.RDMA;
    }

    @Override
    public boolean pinsMemory() {
        return pinsMemory;
    }

    @Override
    public TargetCosts targetCosts(RdmaDeviceInfo device, RdmaSettings settings, LockedMemory budget) {
        return new FakeCosts(bytesPerEntry, Integer.MAX_VALUE, Integer.MAX_VALUE, true);
    }

    @Override
    public Optional<RdmaSysfs> sysfs() {
        return Optional.ofNullable(sysfs);
    }

    @Override
    public TransportListener listen(
            Platform platform, Reactor control, TransportListener.Settings settings, Acceptor acceptor)
            throws IOException {
        InetSocketAddress address = settings.address();
        if (addressIsGone) {
            throw new IOException("no such address");
        }
        acceptors.put(address.getPort(), acceptor);
        listenerSettings.put(address.getPort(), settings);
        return new TransportListener() {
            @Override
            public InetSocketAddress address() {
                return address;
            }

            @Override
            public void stopAccepting() {
                acceptors.remove(address.getPort());
            }

            @Override
            public CompletableFuture<Void> close() {
                return Futures.done();
            }
        };
    }

    @Override
    public long pinnedBytesPerHostQueue(int entries, LockedMemory budget) {
        throw new AssertionError("a target has no host queues");
    }

    @Override
    public HostSession openSession(Platform platform, Reactor control, HostSession.Settings settings) {
        throw new UnsupportedOperationException("the tests play the host");
    }

    /** A namespace with every feature that its backend can support, and no rate limit. */
    public static NamespaceSpec namespace(int nsid, Backend backend, NamespaceIds ids, int anaGroup) {
        NamespacePolicy policy = new NamespacePolicy(backend.supportsReservations(), 0, 0);
        return new NamespaceSpec(nsid, backend, ids, anaGroup, policy, backend.identity(), Set.of());
    }
}
