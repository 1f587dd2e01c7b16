package io.nvmf4j.interop.sim.world;

import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.rdma.RdmaTransport;
import io.nvmf4j.rdma.sim.Behaviour;
import io.nvmf4j.rdma.sim.DeviceProfile;
import io.nvmf4j.rdma.sim.Memlock;
import io.nvmf4j.rdma.sim.SimDevice;
import io.nvmf4j.rdma.sim.SimMachine;
import io.nvmf4j.rdma.sim.SimQueuePair;
import io.nvmf4j.rdma.verbs.CmEvent;
import io.nvmf4j.tcp.TcpTransport;
import io.nvmf4j.tcp.sim.SimLink;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The networks between the hosts and the target. The target has a separate RDMA device for each path. */
public final class Topology {
    final World world;

    private final DeviceProfile targetProfile;
    private final Map<Integer, DeviceProfile> hostProfiles = new HashMap<>();
    private final SimMachine targetMachine;
    private final Map<Endpoint, SimDevice> targetDevices = new LinkedHashMap<>();
    private final Map<Endpoint, Integer> holes = new HashMap<>();
    private final List<HostAdapter> adapters = new ArrayList<>();

    public Topology(World world, List<Endpoint> paths, DeviceProfile targetProfile) {
        this.world = world;
        this.targetMachine = world.fabric.addMachine();
        this.targetProfile = targetProfile;
        paths.forEach(this::plugIn);
        world.network.bufferBytes(world.pick(4096, 16_384, 32_768)).fragmentBytes(world.oneIn(4) ? 8192 : 0);
    }

    /** Draws a real device, which now and then also grants less inline room than it is asked for, as hns does. */
    public static DeviceProfile drawDevice(World world, boolean iwarp) {
        DeviceProfile profile = world.pick(DeviceProfile.onWire(iwarp));
        return world.oneIn(16) ? profile.withInlineBytes(8).with(Behaviour.LOWERS_INLINE) : profile;
    }

    public Memlock targetMemlock() {
        return targetMachine.memlock;
    }

    /** The product's own budget must refuse memory before the kernel does. */
    public void checkMemlock() {
        if (targetMemlock().refusals() > 0) {
            throw new AssertionError("the target's budget let it pin more than its memlock limit");
        } else if (adapters.stream().anyMatch(adapter -> adapter.memlock().refusals() > 0)) {
            throw new AssertionError("a host's budget let it pin more than its memlock limit");
        }
    }

    public Transport[] targetTransports() {
        return new Transport[] {new RdmaTransport(targetMachine), new TcpTransport(world.network)};
    }

    /** Connects a new process of the host with this number. */
    public HostAdapter attach(int host) {
        DeviceProfile profile = hostProfiles.computeIfAbsent(host, _ -> drawDevice(world, targetProfile.iwarp()));
        world.show("host " + host + " has the device " + profile);
        adapters.add(new HostAdapter(this, InetAddress.ofLiteral("192.0.2." + (100 + host)), profile));
        return adapters.getLast();
    }

    public List<SimLink> links(Endpoint path) {
        InetSocketAddress address = addressOf(path);
        return world.network.links().stream()
                .filter(link -> link.target().equals(address))
                .toList();
    }

    /** The target's device on a path, or the last one if it was removed. */
    public SimDevice device(Endpoint path) {
        return targetDevices.get(path);
    }

    /** The target's queue pairs on a path. */
    public List<SimQueuePair> queuePairs(Endpoint path) {
        return targetDevices.get(path).queuePairs();
    }

    /** The queue pairs of both ends, on every path. */
    public List<SimQueuePair> queuePairs() {
        List<SimQueuePair> all = new ArrayList<>();
        adapters.forEach(adapter -> all.addAll(adapter.queuePairs()));
        targetDevices.values().forEach(device -> all.addAll(device.queuePairs()));
        return all;
    }

    /** Adds the target's device on a path. */
    public void plugIn(Endpoint path) {
        targetDevices.put(
                path, targetMachine.addDevice(path.host(), targetProfile, InetAddress.ofLiteral(path.host())));
        blackHole(path, 0);
    }

    public void unplug(Endpoint path) {
        targetDevices.get(path).remove();
    }

    public void cutAll() {
        world.network.links().forEach(SimLink::cut);
        targetDevices.values().forEach(SimDevice::cutLinks);
    }

    /** Black holes may overlap. Data in flight arrives when the last has ended. */
    public void blackHole(Endpoint path, boolean on) {
        blackHole(path, on ? 1 : -1);
    }

    public void blackHoleAll(boolean on) {
        targetDevices.keySet().forEach(path -> blackHole(path, on));
    }

    /** Tells the target that the RDMA connections from this address have ended. */
    void disconnect(InetAddress host) {
        targetDevices.values().stream()
                .flatMap(device -> device.ids().stream())
                .filter(id ->
                        id.isEstablished() && id.remoteAddress().getAddress().equals(host))
                .forEach(id -> id.inject(CmEvent.Type.DISCONNECTED, 0));
    }

    private void blackHole(Endpoint path, int change) {
        boolean open = holes.merge(path, change, Integer::sum) > 0;
        targetDevices.get(path).blackHole(open);
        world.network.blackHole(addressOf(path), open);
    }

    public static InetSocketAddress addressOf(Endpoint path) {
        return new InetSocketAddress(InetAddress.ofLiteral(path.host()), path.port());
    }
}
