package io.nvmf4j.interop.fuzz;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.interop.sim.world.EventCounts;
import io.nvmf4j.interop.sim.world.LogTap;
import io.nvmf4j.interop.sim.world.SimProcess;
import io.nvmf4j.interop.sim.world.World;
import io.nvmf4j.proto.admin.NamespaceIds;
import io.nvmf4j.proto.chap.DhGroup;
import io.nvmf4j.proto.chap.Hash;
import io.nvmf4j.proto.chap.Secret;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.TransportType;
import io.nvmf4j.rdma.RdmaTransport;
import io.nvmf4j.rdma.sim.DeviceProfile;
import io.nvmf4j.rdma.sim.SimDevice;
import io.nvmf4j.rdma.sim.SimMachine;
import io.nvmf4j.target.internal.engine.TargetEngine;
import io.nvmf4j.target.internal.spec.Credentials;
import io.nvmf4j.target.internal.spec.ListenerSpec;
import io.nvmf4j.target.internal.spec.NamespacePolicy;
import io.nvmf4j.target.internal.spec.NamespaceSpec;
import io.nvmf4j.target.internal.spec.ReactorSpec;
import io.nvmf4j.target.internal.spec.SubsystemSpec;
import io.nvmf4j.target.internal.spec.TargetLimits;
import io.nvmf4j.target.internal.spec.TargetSpec;
import io.nvmf4j.target.internal.spec.TransportSpec;
import io.nvmf4j.tcp.TcpTransport;
import io.nvmf4j.tcp.socket.Sockets;
import java.io.IOException;
import java.io.PrintStream;
import java.io.UncheckedIOException;
import java.lang.System.Logger.Level;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;

/** The real target in a simulated world, for one input. Until it is closed, an error in this thread's log fails the run. */
final class TargetFixture implements LogTap.Listener, AutoCloseable {
    /** The bits of an input's first byte. All eight also seed the order of steps. */
    static final int RDMA = 1;

    static final int IWARP_OR_FRAGMENTS = 2;
    static final int SMALL_MEMLOCK = 4;
    static final int KEYS = 8;
    static final int DIFFIE_HELLMAN = 16;

    /** The three highest bits choose the target's RDMA device. The host has the next one on the same wire. */
    static final int NEXT_DEVICE = 32;

    static final String NQN = "nqn.2026-12.org.example:fuzz";
    static final String HOST_NQN = "nqn.2026-12.org.example:host";
    static final String KEY = "DHHC-1:01:fvE091cndsOmf0aywDNoe2JjM8qjVoealEsrkvdDjJbnSJKS:";
    static final String CONTROLLER_KEY = "DHHC-1:00:86giaPwR0FBoXlbkV21EevJJlVQPBBzKFASE1uvLPcxrBxf4:";
    static final InetSocketAddress ADDRESS = new InetSocketAddress(InetAddress.ofLiteral("192.0.2.1"), 4420);

    /** Longer than any of the target's timeouts on a connection that is in use. */
    static final long TIMEOUT_NANOS = 100 * World.SECOND;

    private static final int ANA_GROUP = 1;

    /** With the rings of a hardware device, this just has room for the six queues of a run. */
    private static final long SMALL_MEMLOCK_BYTES = 4 << 20;

    final World world;
    final boolean rdma;
    final Map<String, Credentials> credentials;
    final Endpoint endpoint;
    final CheckingBackend storage;
    final SimMachine hostMachine;
    final SimDevice targetDevice;

    private final SimMachine targetMachine;
    private final long memlockBytes;
    private SimProcess process;
    private TargetEngine engine;
    private boolean hasSecondNamespace;
    private int idleObjects;

    TargetFixture(Fuzzer fuzzer, int setup, PrintStream trace) {
        world = new World(setup, new EventCounts(), trace);
        rdma = fuzzer == Fuzzer.HOST ? (setup & RDMA) != 0 : fuzzer == Fuzzer.RDMA_TARGET;
        endpoint =
                new Endpoint(rdma ? TransportType.RDMA : TransportType.TCP, ADDRESS.getHostString(), ADDRESS.getPort());
        DhGroup group = (setup & DIFFIE_HELLMAN) != 0 ? DhGroup.FFDHE2048 : DhGroup.NULL;
        credentials = (setup & KEYS) == 0
                ? Map.of()
                : Map.of(
                        HOST_NQN,
                        new Credentials(
                                Secret.parse("a key", KEY), Secret.parse("a key", CONTROLLER_KEY), Hash.SHA256, group));
        storage = new CheckingBackend(world, 512, false);
        memlockBytes = (setup & SMALL_MEMLOCK) != 0 ? SMALL_MEMLOCK_BYTES : LockedMemory.UNLIMITED;
        boolean variant = (setup & IWARP_OR_FRAGMENTS) != 0;
        world.network.bufferBytes(48 * 1024).fragmentBytes(variant ? 4096 : 0);
        hostMachine = world.fabric.addMachine();
        targetMachine = world.fabric.addMachine();
        targetMachine.memlock.limitBytes(memlockBytes);
        hostMachine.addDevice("host", device(setup + NEXT_DEVICE), InetAddress.ofLiteral("192.0.2.100"));
        targetDevice = targetMachine.addDevice("target", device(setup), ADDRESS.getAddress());
        if (!(System.LoggerFinder.getLoggerFinder() instanceof LogTap)) {
            throw new IllegalStateException("the log is not tapped: put the test classes first on the class path");
        }
        LogTap.LISTENER.set(this);
    }

    static DeviceProfile device(int setup) {
        List<DeviceProfile> devices = DeviceProfile.onWire((setup & IWARP_OR_FRAGMENTS) != 0);
        return devices.get(setup / NEXT_DEVICE % devices.size());
    }

    void start(Sockets sockets) {
        process = new SimProcess(
                world, "target", memlockBytes, new RdmaTransport(targetMachine), new TcpTransport(sockets));
        try {
            engine = TargetEngine.create(
                    process,
                    new TargetSpec(
                            List.of(ListenerSpec.of(endpoint)),
                            List.of(subsystem()),
                            ReactorSpec.of(1),
                            TargetLimits.DEFAULT_MAX_QUEUES,
                            TargetLimits.DEFAULT_TRANSFER_BYTES,
                            TransportSpec.DEFAULTS,
                            null));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        result("the target to start", engine.start());
        idleObjects = connectionObjects();
    }

    void setAnaState(int state) {
        result("an ANA change", engine.setAnaState(endpoint, ANA_GROUP, state));
    }

    /** Adds or removes namespace 2, which is read-only. */
    void toggleNamespace() {
        hasSecondNamespace = !hasSecondNamespace;
        result("a change of namespaces", engine.putSubsystem(subsystem()));
    }

    /**
     * Checks that the target releases everything that it held for the hosts, and then stops it and checks for leaks.
     */
    void stop() {
        world.await("the target to drop its connections", 3 * TIMEOUT_NANOS, () -> connectionObjects() == idleObjects);
        for (int waits = 0; result("a count of the pools", engine.heldPages()) != 0; waits++) {
            if (waits == 100) {
                throw new AssertionError("the target's pools are not full");
            }
            world.pass(TIMEOUT_NANOS / 100);
        }
        result("the target to stop", engine.close());
        world.await("the target's threads to end", TIMEOUT_NANOS, process::hasEnded);
        process.exit();
        world.pass(1);
        world.checkNoLeaks();
        if (targetMachine.memlock.refusals() > 0) {
            throw new AssertionError("the target's budget let it pin more than its memlock limit");
        }
    }

    <T> T result(String what, CompletableFuture<T> future) {
        return world.finish(what, future).join();
    }

    @Override
    public boolean wants(String loggerName, Level level) {
        return true;
    }

    @Override
    public void onLog(Level level, String message, Throwable thrown) {
        world.show("log: " + message);
        if (level == Level.ERROR || message.contains("AssertionError")) {
            world.fail("logged: " + message + " (" + thrown + ")", thrown);
        } else if (message.chars().anyMatch(Character::isISOControl)) {
            world.fail("a peer's control character reached the log: " + message);
        }
    }

    @Override
    public void close() {
        LogTap.LISTENER.remove();
    }

    private int connectionObjects() {
        return rdma ? targetDevice.ids().size() : world.network.openDescriptors();
    }

    private SubsystemSpec subsystem() {
        List<NamespaceSpec> namespaces = new ArrayList<>(List.of(namespace(1, storage)));
        if (hasSecondNamespace) {
            namespaces.add(namespace(2, new CheckingBackend(world, 4096, true)));
        }
        return new SubsystemSpec(
                NQN,
                namespaces,
                SubsystemSpec.Access.ANY_HOST,
                Set.of(),
                1,
                1000,
                "1",
                "fuzzed",
                SubsystemSpec.DEFAULT_FIRMWARE,
                TargetLimits.MAX_IO_QUEUES_PER_CONTROLLER,
                credentials);
    }

    private static NamespaceSpec namespace(int nsid, CheckingBackend backend) {
        NamespaceIds ids = new NamespaceIds(new UUID(2, nsid), new UUID(3, nsid), 0);
        NamespacePolicy policy = new NamespacePolicy(backend.supportsReservations(), 0, 0);
        return new NamespaceSpec(nsid, backend, ids, ANA_GROUP, policy, backend.identity(), Set.of());
    }
}
