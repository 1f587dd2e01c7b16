package io.nvmf4j.interop.sim;

import io.nvmf4j.proto.Endpoint;
import io.nvmf4j.rdma.sim.SimDevice;
import io.nvmf4j.rdma.sim.SimMachine;
import io.nvmf4j.rdma.sim.SimQueuePair;
import io.nvmf4j.rdma.verbs.Device;
import io.nvmf4j.tcp.sim.SimLink;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** What lies between the two machines. Each path has a device of its own at the target. The world's thread owns it. */
final class Wires {
    final SimMachine hostMachine;
    final SimMachine targetMachine;

    private final World world;
    private final Device.Limits limits;
    private SimDevice hostDevice;
    private final Map<Endpoint, SimDevice> targetDevices = new LinkedHashMap<>();
    private final Map<Endpoint, Integer> holes = new HashMap<>();

    Wires(World world, Scenario scenario) {
        this.world = world;
        this.hostMachine = world.fabric.addMachine();
        this.targetMachine = world.fabric.addMachine();
        this.limits = scenario.iwarp() ? SimDevice.IWARP : SimDevice.ROCE;
        plugIn(null);
        scenario.paths().forEach(this::plugIn);
        world.network.bufferBytes(world.pick(4096, 16_384, 32_768)).fragmentBytes(world.oneIn(4) ? 8192 : 0);
    }

    List<SimLink> links(Endpoint path) {
        InetSocketAddress address = addressOf(path);
        return world.network.links().stream()
                .filter(link -> link.target().equals(address))
                .toList();
    }

    /** The target's ends. */
    List<SimQueuePair> queuePairs(Endpoint path) {
        return targetDevices.get(path).queuePairs();
    }

    /** Both ends, on every path. */
    List<SimQueuePair> queuePairs() {
        List<SimQueuePair> all = new ArrayList<>(hostDevice.queuePairs());
        targetDevices.values().forEach(device -> all.addAll(device.queuePairs()));
        return all;
    }

    /** Adds the target's device on a path, or the host's for null. */
    void plugIn(Endpoint path) {
        if (path == null) {
            hostDevice = hostMachine.addDevice("host", limits, InetAddress.ofLiteral("192.0.2.100"));
        } else {
            targetDevices.put(path, targetMachine.addDevice(path.host(), limits, InetAddress.ofLiteral(path.host())));
            blackHole(path, 0);
        }
    }

    void unplug(Endpoint path) {
        (path == null ? hostDevice : targetDevices.get(path)).remove();
    }

    void cutAll() {
        world.network.links().forEach(SimLink::cut);
        targetDevices.values().forEach(SimDevice::cutLinks);
    }

    /** Holes may overlap. What was in flight arrives when the last has closed. */
    void blackHole(Endpoint path, boolean on) {
        blackHole(path, on ? 1 : -1);
    }

    private void blackHole(Endpoint path, int change) {
        boolean open = holes.merge(path, change, Integer::sum) > 0;
        targetDevices.get(path).blackHole(open);
        world.network.blackHole(addressOf(path), open);
    }

    private static InetSocketAddress addressOf(Endpoint path) {
        return new InetSocketAddress(InetAddress.ofLiteral(path.host()), path.port());
    }
}
