package io.nvmf4j.rdma.sim;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.rdma.verbs.CmEvent;
import io.nvmf4j.rdma.verbs.CmId;
import io.nvmf4j.rdma.verbs.CompletionQueue;
import io.nvmf4j.rdma.verbs.ProtectionDomain;
import io.nvmf4j.rdma.verbs.RcQueuePair;
import io.nvmf4j.rdma.verbs.RdmaDevice;
import io.nvmf4j.rdma.verbs.SharedReceiveQueue;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Queue;
import java.util.Set;

/** A connection id. Messages for it wait on the wire, in order, until the fabric is stepped. */
public final class SimId extends SimFabric.Actor implements CmId {
    private static final int REQUEST_PADDING = 56;
    private static final int ACCEPT_PADDING = 196;
    private static final int REJECT_PADDING = 148;
    private static final int FIRST_FREE_PORT = 40_000;
    private static final byte[] NONE = {};

    final SimMachine.Channel channel;
    SimDevice device;
    SimQueuePair queuePair;

    private final SimMachine machine;
    private final SimFabric fabric;
    private final Queue<Runnable> arriving = new ArrayDeque<>();

    /** At a listener, the ids whose requests have not been read. */
    private final Set<SimId> unclaimed = new LinkedHashSet<>();

    private SimId listener;
    private SimDevice.RemoteQueuePair requester;
    private InetSocketAddress local;
    private InetSocketAddress remote;
    private SimId peer;
    private int typeOfService = -1;
    private int ackTimeout = -1;
    private int offeredReads;
    private boolean listening;
    private boolean routed;
    private boolean accepted;
    private boolean established;
    private boolean ended;
    private boolean held;
    private boolean closed;

    SimId(SimMachine machine, SimMachine.Channel channel) {
        super(machine.fabric, 0);
        this.machine = machine;
        this.fabric = machine.fabric;
        this.channel = channel;
    }

    /** While set, no message is delivered to this id. */
    public void holdEvents(boolean on) {
        held = on;
    }

    /** Reports an event that the simulation would not cause by itself. */
    public void inject(CmEvent.Type type, int status) {
        report(type, status, NONE);
    }

    /** -1 unless it was set, on this id or on its listener. */
    public int typeOfService() {
        return typeOfService;
    }

    public boolean isEstablished() {
        return established;
    }

    @Override
    public void typeOfService(int value) {
        SimFabric.require(remote == null && !listening, "the type of service was set after resolving or listening");
        typeOfService = value;
    }

    /** -1 unless it was set. */
    public int ackTimeout() {
        return ackTimeout;
    }

    @Override
    public void ackTimeout(int exponent) {
        SimFabric.require(queuePair == null, "the acknowledgement timeout was set after the queue pair was created");
        ackTimeout = exponent;
    }

    @Override
    public int port() {
        return device == null ? 0 : 1;
    }

    @Override
    public String deviceName() {
        return device == null ? null : device.name();
    }

    @Override
    public void bind(InetAddress address) throws IOException {
        fabric.requireOpen(this);
        machine.requireNoReactor("rdma_bind_addr");
        bind(machine.devices.stream()
                .filter(candidate -> candidate.addresses.contains(address))
                .findFirst()
                .orElseThrow(() -> new ErrnoException("rdma_bind_addr", Errno.ENODEV)));
    }

    @Override
    public void listen(InetSocketAddress address) throws IOException {
        fabric.requireOpen(this);
        machine.requireNoReactor("rdma_bind_addr");
        InetAddress host = address.getAddress();
        if (!host.isAnyLocalAddress()) {
            bind(host);
        }
        InetSocketAddress bound = address.getPort() == 0 ? withFreePort(host) : address;
        if (machine.listeners.stream().anyMatch(other -> other.overlaps(bound))) {
            throw new ErrnoException("rdma_bind_addr", Errno.EADDRINUSE);
        }
        local = bound;
        listening = true;
        machine.listeners.add(this);
    }

    @Override
    public void resolveAddress(InetAddress source, InetSocketAddress target, int timeoutMillis) throws IOException {
        fabric.requireOpen(this);
        machine.requireNoReactor("rdma_resolve_addr");
        remote = target;
        for (SimDevice candidate : machine.devices) {
            for (InetAddress address : candidate.addresses) {
                if (device == null
                        && (source == null ? sameFamily(address, target.getAddress()) : source.equals(address))) {
                    bind(candidate);
                    local = withFreePort(address);
                }
            }
        }
        if (device == null && source != null) {
            throw new ErrnoException("rdma_resolve_addr", Errno.EADDRNOTAVAIL);
        }
        boolean found = device != null && !device.portDown && remoteDevice() != null;
        arrive(() -> inject(
                found ? CmEvent.Type.ADDRESS_RESOLVED : CmEvent.Type.ADDRESS_ERROR, found ? 0 : -Errno.EHOSTUNREACH));
    }

    @Override
    public void resolveRoute(int timeoutMillis) throws IOException {
        fabric.requireOpen(this);
        device.call("rdma_resolve_route");
        routed = true;
        arrive(() -> inject(CmEvent.Type.ROUTE_RESOLVED, 0));
    }

    @Override
    public InetSocketAddress localAddress() {
        return local;
    }

    @Override
    public InetSocketAddress remoteAddress() {
        return remote;
    }

    @Override
    public RdmaDevice device() throws IOException {
        fabric.requireOpen(this);
        device.call("ibv_query_device");
        return device;
    }

    @Override
    public RcQueuePair createQueuePair(
            ProtectionDomain domain, CompletionQueue completions, SharedReceiveQueue receives, RcQueuePair.Sizes sizes)
            throws IOException {
        SimFabric.require(queuePair == null, "an id has one queue pair");
        device.call("rdma_create_qp");
        List.of(this, domain, completions).forEach(fabric::requireOpen);
        queuePair = fabric.opened(new SimQueuePair(
                this, (SimDomain) domain, (SimCompletionQueue) completions, (SimSharedReceiveQueue) receives, sizes));
        return queuePair;
    }

    @Override
    public void connect(byte[] privateData, int responderResources) throws IOException {
        fabric.requireOpen(this);
        SimFabric.require(routed && queuePair != null, "connecting needs a route and a queue pair");
        SimFabric.require(
                responderResources <= device.limits().responderResources(),
                "more READs offered than the device serves");
        device.call("rdma_connect");
        byte[] data = padded(privateData, REQUEST_PADDING);
        var from = new SimDevice.RemoteQueuePair(local.getAddress(), queuePair.number());
        arrive(() -> reachListener(from, data, responderResources));
    }

    @Override
    public void accept(byte[] privateData, int initiatorDepth) throws IOException {
        fabric.requireOpen(this);
        SimFabric.require(queuePair != null && !accepted, "accepting happens once, with a queue pair");
        boolean ignoresDepth = device.has(Behaviour.IGNORES_READ_DEPTH);
        int mostReads = Math.min(offeredReads, device.limits().initiatorDepth());
        SimFabric.require(
                initiatorDepth <= (ignoresDepth ? device.limits().initiatorDepth() : mostReads),
                "more READs asked for than were offered");
        device.call("rdma_accept");
        if (peer.queuePair == null || peer.ended) {
            throw new ErrnoException("rdma_accept", Errno.ECONNRESET);
        }
        SimFabric.require(queuePair.hasReceives(), "a connection was accepted before its receives were posted");
        accepted = true;
        queuePair.connect(peer.queuePair, ignoresDepth ? mostReads : initiatorDepth);
        byte[] data = padded(privateData, ACCEPT_PADDING);
        peer.arrive(() -> peer.onAccepted(data));
    }

    @Override
    public void reject(byte[] privateData) {
        fabric.requireOpen(this);
        SimFabric.require(!accepted, "an accepted connection was rejected");
        enter("rdma_reject");
        leave(privateData);
    }

    @Override
    public void notifyEstablished() {
        fabric.requireOpen(this);
        enter("rdma_notify");
        establish(NONE);
    }

    @Override
    public void disconnect() {
        fabric.requireOpen(this);
        enter("rdma_disconnect");
        leave(NONE);
    }

    @Override
    public void close() {
        SimFabric.require(queuePair == null, "an id was closed before its queue pair");
        enter("rdma_destroy_id");
        destroy();
    }

    @Override
    boolean addChoices(List<Runnable> choices) {
        if (arriving.isEmpty() || closed) {
            return false;
        }
        boolean passes = device == null || !routed || (!device.isCutOff() && !device.dead && !isRemoteCutOff());
        if (!held && passes) {
            choices.add(() -> arriving.remove().run());
        }
        return true;
    }

    /** Its request has been read, so it outlives its listener. */
    void claim() {
        if (listener != null) {
            listener.unclaimed.remove(this);
        }
    }

    void onDeviceRemoved() {
        ended = true;
        inject(CmEvent.Type.DEVICE_REMOVAL, 0);
    }

    private void destroy() {
        leave(NONE);
        fabric.closed(this);
        closed = true;
        channel.idCount--;
        machine.listeners.remove(this);
        if (device != null) {
            device.ids.remove(this);
        }
        channel.events.removeIf(event -> event.id().equals(this));
        unclaimed.forEach(SimId::destroy);
    }

    private void bind(SimDevice chosen) {
        device = chosen;
        device.ids.add(this);
    }

    private void enter(String function) {
        if (device != null) {
            device.calls.enter(function);
        }
    }

    private void arrive(Runnable message) {
        arriving.add(message);
        wake();
    }

    private void reachListener(SimDevice.RemoteQueuePair from, byte[] data, int responderResources) {
        SimDevice far = remoteDevice();
        SimId found = far == null
                ? null
                : far.machine.listeners.stream()
                        .filter(id -> id.overlaps(remote) && (id.device == null || id.device == far))
                        .findFirst()
                        .orElse(null);
        if (ended) {
            return;
        } else if (found == null) {
            inject(CmEvent.Type.REJECTED, device.limits().iwarp() ? -Errno.ECONNREFUSED : CmEvent.REJECTED_NO_LISTENER);
            return;
        }
        SimFabric.require(far.limits().iwarp() == device.limits().iwarp(), "RoCE cannot reach iWARP");
        SimId stale = far.limits().iwarp() ? null : far.connections.get(from);
        if (stale != null) {
            // Linux starts to disconnect the old connection, and keeps its entry meanwhile.
            stale.arrive(() -> stale.onPeerLeft(NONE));
            ended = true;
            inject(CmEvent.Type.REJECTED, CmEvent.REJECTED_STALE);
            return;
        }
        peer = found.channel.createId();
        peer.peer = this;
        peer.bind(far);
        peer.requester = from;
        far.connections.put(from, peer);
        peer.typeOfService = found.typeOfService;
        peer.local = remote;
        peer.remote = local;
        peer.routed = true;
        peer.offeredReads = responderResources;
        peer.listener = found;
        found.unclaimed.add(peer);
        int reported = responderResources;
        if (far.has(Behaviour.IGNORES_READ_DEPTH)) {
            reported = fabric.chance.nextBoolean() ? 1 : far.limits().responderResources();
        }
        found.channel.events.add(new CmEvent(CmEvent.Type.CONNECT_REQUEST, peer, 0, data, reported));
    }

    private void onAccepted(byte[] data) {
        if (!ended && queuePair != null) {
            queuePair.connect(peer.queuePair, 0);
            establish(data);
            peer.arrive(() -> peer.establish(NONE));
        }
    }

    private void establish(byte[] data) {
        if (!established && !ended) {
            established = true;
            report(CmEvent.Type.ESTABLISHED, 0, data);
        }
    }

    private void leave(byte[] privateData) {
        if (!ended && peer != null && !device.dead) {
            byte[] data = padded(privateData, REJECT_PADDING);
            peer.arrive(() -> peer.onPeerLeft(data));
        }
        if (requester != null) {
            device.connections.remove(requester, this);
        }
        ended = true;
    }

    /** InfiniBand leaves the queue pair as it is. On iWARP it ends with its TCP connection. */
    private void onPeerLeft(byte[] data) {
        if (ended) {
            return;
        }
        ended = true;
        if (established) {
            inject(CmEvent.Type.DISCONNECTED, 0);
        } else {
            report(CmEvent.Type.REJECTED, device.limits().iwarp() ? -Errno.ECONNRESET : CmEvent.REJECTED_BY_PEER, data);
        }
        if (queuePair != null && (device.limits().iwarp() || !established)) {
            queuePair.enterError();
        }
    }

    private void report(CmEvent.Type type, int status, byte[] data) {
        channel.events.add(new CmEvent(type, this, status, data, 0));
    }

    private SimDevice remoteDevice() {
        return fabric.deviceAt(remote.getAddress());
    }

    private boolean isRemoteCutOff() {
        SimDevice far = peer == null ? remoteDevice() : peer.device;
        return far != null && !far.removed && (far.isCutOff() || far.dead);
    }

    private boolean overlaps(InetSocketAddress address) {
        InetAddress host = address.getAddress();
        return listening
                && local.getPort() == address.getPort()
                && sameFamily(local.getAddress(), host)
                && (local.getAddress().isAnyLocalAddress()
                        || host.isAnyLocalAddress()
                        || local.getAddress().equals(host));
    }

    private InetSocketAddress withFreePort(InetAddress host) {
        return new InetSocketAddress(host, FIRST_FREE_PORT + fabric.nextNumber() % 20_000);
    }

    private byte[] padded(byte[] data, int lengthBytes) {
        SimFabric.require(data.length <= lengthBytes, "too much private data");
        return Arrays.copyOf(data, device.limits().iwarp() ? data.length : lengthBytes);
    }

    private static boolean sameFamily(InetAddress one, InetAddress other) {
        return one.getAddress().length == other.getAddress().length;
    }
}
