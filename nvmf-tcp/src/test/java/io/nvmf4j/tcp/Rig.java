package io.nvmf4j.tcp;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.os.Clock;
import io.nvmf4j.core.reactor.EpollSelector;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.RdmaSettings;
import io.nvmf4j.core.transport.TransportListener;
import io.nvmf4j.proto.fabrics.TcpPdu;
import io.nvmf4j.tcp.sim.SimNetwork;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.BooleanSupplier;

/** Both ends of the transport on the test's thread, over simulated sockets or the kernel's. */
final class Rig implements AutoCloseable {
    static final InetSocketAddress ANY_PORT = new InetSocketAddress(InetAddress.ofLiteral("127.0.0.1"), 0);
    static final int IN_CAPSULE_BYTES = 4096;
    static final int MAX_BYTES = 128 * 1024;
    static final Duration TIMEOUT = Duration.ofSeconds(5);

    final Random random;
    final SimNetwork network;
    final TcpTransport transport;
    final Reactor control;
    final Reactor targetSide;
    final Reactor hostSide;
    final TestTarget target;
    TransportListener listener;

    private final List<Reactor> reactors;
    private final List<Region> regions = new ArrayList<>();
    private final List<TestHost> hosts = new ArrayList<>();
    private long nowNanos;

    private Rig(long seed, boolean simulated) throws IOException {
        random = new Random(seed);
        network = simulated ? new SimNetwork(random) : null;
        transport = simulated ? new TcpTransport(network) : new TcpTransport();
        control = reactor("control");
        targetSide = reactor("target");
        hostSide = reactor("host");
        reactors = List.of(control, targetSide, hostSide);
        target = new TestTarget(targetSide, allocate(256L * MAX_BYTES));
    }

    static Rig simulated(long seed) throws IOException {
        Rig rig = new Rig(seed, true);
        rig.listen(ANY_PORT);
        return rig;
    }

    static Rig real(InetSocketAddress address) throws IOException {
        Rig rig = new Rig(1, false);
        rig.listen(address);
        return rig;
    }

    private void listen(InetSocketAddress address) throws IOException {
        listener = transport.listen(null, control, TransportListener.Settings.of(address), target);
    }

    private Reactor reactor(String name) throws IOException {
        return network == null
                ? new Reactor(name, Clock.SYSTEM, new EpollSelector())
                : new Reactor(name, () -> nowNanos, network.newSelector());
    }

    Region allocate(long sizeBytes) throws IOException {
        regions.add(Region.allocate(sizeBytes));
        return regions.getLast();
    }

    static HostSession.Settings settings(InetSocketAddress address, int digests) {
        return new HostSession.Settings(
                address,
                null,
                -1,
                (digests & TcpPdu.HEADER_DIGEST) != 0,
                (digests & TcpPdu.DATA_DIGEST) != 0,
                RdmaSettings.DEFAULTS);
    }

    /** Starts to connect an I/O queue. */
    TestHost dial(HostSession.Settings settings, int entries) throws IOException {
        TestHost host =
                new TestHost(transport.openSession(null, control, settings), allocate((long) entries * MAX_BYTES));
        host.connected = host.session.connect(
                new HostSession.QueueSettings(1, entries, 1, IN_CAPSULE_BYTES, TIMEOUT), hostSide, host);
        hosts.add(host);
        return host;
    }

    TestHost connect(int digests, int entries, boolean flowControl) throws IOException {
        return connect(settings(listener.address(), digests), entries, flowControl);
    }

    /** Connects an I/O queue, and has its Connect answered. */
    TestHost connect(HostSession.Settings settings, int entries, boolean flowControl) throws IOException {
        TestHost host = dial(settings, entries);
        until(() -> host.queue != null);
        host.sendConnect(flowControl);
        until(() -> host.outstanding == 0);
        host.results.clear();
        return host;
    }

    /** A reactor takes a turn only if it would not sleep through it, so a lost wake-up shows as a hang. */
    boolean step() {
        boolean moved = network != null && network.step();
        for (Reactor reactor : reactors) {
            moved |= reactor.prepareSleep(1) == 0;
            moved |= reactor.selectNow() > 0;
        }
        return moved;
    }

    /** Steps the simulation until nothing moves. */
    void settle() {
        for (int quiet = 0, steps = 0; quiet < 2; steps++) {
            quiet = step() ? 0 : quiet + 1;
            if (steps > 5_000_000) {
                throw new AssertionError("the reactors never come to rest");
            }
        }
    }

    void until(BooleanSupplier condition) {
        long deadlineNanos = System.nanoTime() + Duration.ofMinutes(1).toNanos();
        for (int quiet = 0; !condition.getAsBoolean(); ) {
            quiet = step() ? 0 : quiet + 1;
            if (network != null && quiet > 2 || System.nanoTime() - deadlineNanos > 0) {
                throw new AssertionError("stuck; " + target.rejections + hosts + target.queues);
            }
        }
    }

    /** Lets simulated time pass, in steps that are short enough not to look like a pause of the process. */
    void pass(Duration time) {
        for (long left = time.toNanos(); left > 0; left -= 125_000_000) {
            nowNanos += Math.min(left, 125_000_000);
            settle();
        }
    }

    /** Also checks that every queue drains, and that no descriptor, poller or timer is left. */
    @Override
    public void close() {
        hosts.forEach(host -> host.session.close().join());
        listener.stopAccepting();
        step();
        target.queues.forEach(served -> served.queue.disconnect());
        until(() -> hosts.stream().allMatch(host -> host.queue == null || host.drained)
                && target.queues.stream().allMatch(served -> served.drained));
        listener.close().join();
        for (Reactor reactor : reactors) {
            if (!reactor.locals().isEmpty() || reactor.nanosToNextTimer() != Long.MAX_VALUE) {
                throw new AssertionError("something is left on " + reactor.name());
            }
            reactor.close();
        }
        regions.forEach(Region::free);
        if (network != null && network.openDescriptors() != 0) {
            throw new AssertionError(network.openDescriptors() + " descriptors are left");
        }
    }
}
