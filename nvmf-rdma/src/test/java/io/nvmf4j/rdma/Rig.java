package io.nvmf4j.rdma;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.RdmaCounters;
import io.nvmf4j.core.transport.RdmaSettings;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.core.transport.TransportListener;
import io.nvmf4j.rdma.sim.DeviceProfile;
import io.nvmf4j.rdma.sim.SimDevice;
import io.nvmf4j.rdma.sim.SimFabric;
import io.nvmf4j.rdma.sim.SimMachine;
import io.nvmf4j.rdma.sim.SimPlatform;
import io.nvmf4j.rdma.sim.SimQueuePair;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;

/** A minimal host and target on a simulated fabric. */
final class Rig implements Acceptor {
    static final int BUFFER_BYTES = 16384;
    static final int IN_CAPSULE_BYTES = 4096;
    static final int MAX_ENTRIES = 32;
    static final Duration TIMEOUT = Duration.ofSeconds(10);
    static final List<DeviceProfile> DEVICES_WITH_IN_CAPSULE_DATA = DeviceProfile.ALL.stream()
            .filter(device -> device.limits().maxSges() > 1)
            .toList();
    static final InetAddress TARGET = InetAddress.ofLiteral("192.0.2.1");
    static final InetAddress TARGET_V6 = InetAddress.ofLiteral("2001:db8::1");
    static final InetAddress HOST = InetAddress.ofLiteral("192.0.2.2");

    final SimFabric fabric;
    final SimMachine targetMachine;
    final SimMachine hostMachine;
    final RdmaTransport targetTransport;
    final RdmaTransport hostTransport;
    final LockedMemory budget;
    final SimDevice targetDevice;
    final SimDevice hostDevice;
    final SimPlatform platform;
    final Reactor control;
    final Reactor targetReactor;
    final Reactor hostReactor;
    final List<TestTarget> targets = new ArrayList<>();
    final List<Request> requests = new ArrayList<>();
    final List<String> notices = new ArrayList<>();
    final List<TransportListener> listeners = new ArrayList<>();
    final List<HostSession> sessions = new ArrayList<>();
    final Region pool;
    final RdmaCounters counters = new RdmaCounters();
    boolean refusing;

    /** For listeners that are opened later. */
    RdmaSettings targetSettings = RdmaSettings.DEFAULTS;

    /** The most entries that a queue is admitted with. The pool has buffers for only {@link #MAX_ENTRIES}. */
    int mostEntries = MAX_ENTRIES;

    private final List<TestHost> hosts = new ArrayList<>();
    private final List<Region> regions = new ArrayList<>();

    Rig(DeviceProfile profile) {
        this(profile, 1);
    }

    Rig(DeviceProfile profile, long seed) {
        this(profile, profile, seed);
    }

    Rig(DeviceProfile atTarget, DeviceProfile atHost, long seed) {
        this(atTarget, atHost, seed, 4096);
    }

    Rig(DeviceProfile atTarget, DeviceProfile atHost, long seed, int pageBytes) {
        budget = new LockedMemory(1L << 30, pageBytes);
        fabric = new SimFabric(seed);
        targetMachine = fabric.addMachine();
        hostMachine = fabric.addMachine();
        List.of(targetMachine, hostMachine).forEach(machine -> machine.memlock.pageBytes(pageBytes));
        targetTransport = new RdmaTransport(targetMachine);
        hostTransport = new RdmaTransport(hostMachine);
        targetDevice = targetMachine.addDevice("target0", atTarget, TARGET, TARGET_V6);
        hostDevice = hostMachine.addDevice("host0", atHost, HOST, InetAddress.ofLiteral("2001:db8::2"));
        platform = new SimPlatform(fabric, hostTransport, budget, seed);
        control = platform.startControlReactor("control");
        targetReactor = platform.startDataReactor("target");
        hostReactor = platform.startDataReactor("host");
        pool = allocate(4L * MAX_ENTRIES * BUFFER_BYTES);
    }

    /** A rig whose seed also chooses the wire, and the device of each machine. */
    static Rig draw(long seed) {
        SplittableRandom random = new SplittableRandom(seed);
        List<DeviceProfile> devices = DeviceProfile.onWire(random.nextBoolean());
        return new Rig(devices.get(random.nextInt(devices.size())), devices.get(random.nextInt(devices.size())), seed);
    }

    Region allocate(long sizeBytes) {
        try {
            regions.add(Region.allocate(sizeBytes));
            return regions.getLast();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    TransportListener listen(InetAddress address, int port) throws IOException {
        var settings = new TransportListener.Settings(new InetSocketAddress(address, port), -1, targetSettings);
        listeners.add(targetTransport.listen(platform, control, settings, this));
        return listeners.getLast();
    }

    HostSession session(InetAddress target, int port, InetAddress source, int typeOfService) {
        var settings = new HostSession.Settings(
                new InetSocketAddress(target, port), source, typeOfService, false, false, RdmaSettings.DEFAULTS);
        sessions.add(hostTransport.openSession(platform, control, settings));
        return sessions.getLast();
    }

    /** A session with the usual listener. */
    HostSession session() throws IOException {
        if (listeners.isEmpty()) {
            listen(TARGET, 4420);
        }
        return session(TARGET, 4420, null, -1);
    }

    /** Starts to connect. */
    TestHost dial(HostSession session, int queueId, int entries) {
        TestHost host = new TestHost(this, session, allocate((long) entries * BUFFER_BYTES));
        hosts.add(host);
        var settings = new HostSession.QueueSettings(queueId, entries, 1, inCapsuleBytes(), TIMEOUT);
        control.execute(() -> host.connected = session.connect(settings, hostReactor, host));
        return host;
    }

    /** Connects, and registers the queue's buffers. */
    TestHost connect(HostSession session, int queueId, int entries) {
        TestHost host = dial(session, queueId, entries);
        platform.settle();
        assertThat(host.connected).isCompleted();
        assertThat(call(() -> session.register(host.buffers))).isCompleted();
        return host;
    }

    TestHost connect(int entries) throws IOException {
        return connect(session(), 1, entries);
    }

    /** The one line with which a connect fails. */
    String failureOf(HostSession session, int entries) {
        TestHost host = dial(session, 1, entries);
        platform.pass(TIMEOUT);
        assertThat(host.queue).isNull();
        assertThat(host.connected.exceptionNow())
                .isInstanceOf(IOException.class)
                .hasMessageNotContaining("\n");
        return host.connected.exceptionNow().getMessage();
    }

    /** Calls on the control reactor, and lets everything settle. */
    CompletableFuture<Void> call(Supplier<CompletableFuture<Void>> call) {
        CompletableFuture<Void> result =
                CompletableFuture.completedFuture(call).thenComposeAsync(Supplier::get, control);
        platform.settle();
        return result;
    }

    void on(Reactor reactor, Runnable task) {
        CompletableFuture<Void> done = CompletableFuture.runAsync(task, reactor);
        platform.settle();
        assertThat(done).isCompleted();
    }

    /** Like a real target, it takes no data in capsules where a receive has only one piece. */
    int inCapsuleBytes() {
        return targetDevice.limits().maxSges() > 1 ? IN_CAPSULE_BYTES : 0;
    }

    TestTarget target() {
        return targets.getLast();
    }

    SimQueuePair hostPair() {
        return hostDevice.queuePairs().getLast();
    }

    SimQueuePair targetPair() {
        return targetDevice.queuePairs().getLast();
    }

    /** Closes whatever is open, and checks that nothing is left. */
    void closeAndCheck() {
        List<CompletableFuture<Void>> closes = new ArrayList<>();
        sessions.forEach(session -> closes.add(call(session::close)));
        on(
                targetReactor,
                () -> targets.stream().filter(end -> end.queue != null).forEach(end -> end.queue.disconnect()));
        platform.pass(Duration.ofSeconds(1));
        listeners.forEach(listener -> closes.add(call(listener::close)));
        List.of(control, targetReactor, hostReactor).forEach(Reactor::stop);
        platform.settle();
        assertThat(closes).allSatisfy(close -> assertThat(close).isCompleted());
        assertThat(hosts).allMatch(host -> host.drained == (host.queue != null));
        assertThat(targets).allMatch(end -> end.queue == null ? end.openFailure != null : end.destroyed.isDone());
        assertThat(fabric.openObjects()).isEmpty();
        assertThat(List.of(targetMachine, hostMachine)).allMatch(machine -> machine.memlock.pinnedBytes() == 0);
        assertThat(budget.availableBytes()).isEqualTo(new LockedMemory(budget.limitBytes()).availableBytes());
        regions.forEach(Region::free);
    }

    @Override
    public Decision admit(Request request) {
        requests.add(request);
        if (refusing) {
            return new Refused("full");
        }
        TestTarget end = new TestTarget(pool, targets.size() % 4 * (long) MAX_ENTRIES * BUFFER_BYTES);
        targets.add(end);
        return new Admitted(
                targetReactor, pool, Math.min(request.entries(), mostEntries), inCapsuleBytes(), counters, end);
    }

    @Override
    public void onRejected(InetSocketAddress remote, String reason) {
        notices.add(reason);
    }

    @Override
    public void onListenerLost(String reason) {
        notices.add(reason);
    }

    /** The data of the command with this number. */
    static MemorySegment pattern(int number, int lengthBytes) {
        byte[] bytes = new byte[lengthBytes];
        new Random(number).nextBytes(bytes);
        return MemorySegment.ofArray(bytes);
    }

    static void checkPattern(Slot slot) {
        assertThat(slot.data.slice().mismatch(pattern(slot.command.dword10(), slot.data.lengthBytes())))
                .as("first wrong byte of command %d", slot.command.dword10())
                .isEqualTo(-1);
    }
}
