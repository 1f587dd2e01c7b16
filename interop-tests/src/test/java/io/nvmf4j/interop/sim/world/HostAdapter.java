package io.nvmf4j.interop.sim.world;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.rdma.RdmaTransport;
import io.nvmf4j.rdma.sim.DeviceProfile;
import io.nvmf4j.rdma.sim.LinuxKeys;
import io.nvmf4j.rdma.sim.Memlock;
import io.nvmf4j.rdma.sim.SimDevice;
import io.nvmf4j.rdma.sim.SimMachine;
import io.nvmf4j.rdma.sim.SimQueuePair;
import io.nvmf4j.tcp.TcpTransport;
import io.nvmf4j.tcp.sim.SimLink;
import io.nvmf4j.tcp.socket.ListeningSocket;
import io.nvmf4j.tcp.socket.Sockets;
import io.nvmf4j.tcp.socket.TcpSocket;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;

/** The RDMA device and the sockets of one host process. */
public final class HostAdapter implements Sockets {
    private final Topology topology;
    private final InetAddress address;
    private final SimMachine machine;
    private final Set<SimLink> links = new HashSet<>();
    private final DeviceProfile profile;
    private SimDevice device;
    private boolean plugged;
    private boolean cutOff;

    HostAdapter(Topology topology, InetAddress address, DeviceProfile profile) {
        this.profile = profile;
        this.topology = topology;
        this.address = address;
        this.machine = topology.world.fabric.addMachine();
        plugIn();
    }

    public Stream<Transport> transports() {
        return Stream.of(new RdmaTransport(machine), new TcpTransport(this));
    }

    public List<SimLink> links() {
        return topology.world.network.links().stream().filter(links::contains).toList();
    }

    public List<SimQueuePair> queuePairs() {
        return device.queuePairs();
    }

    /** The one that was plugged in last. */
    public SimDevice device() {
        return device;
    }

    public Memlock memlock() {
        return machine.memlock;
    }

    /** Has each queue pair of the present device use keys as Linux's host does. The list grows with them. */
    public List<LinuxKeys> useLinuxKeys() {
        List<LinuxKeys> keys = new ArrayList<>();
        device.onQueuePair(queuePair -> keys.add(queuePair.useLinuxKeys()));
        return keys;
    }

    public void plugIn() {
        if (!cutOff) {
            device = machine.addDevice("host", profile, address);
            plugged = true;
        }
    }

    public void unplug() {
        if (plugged) {
            device.remove();
            plugged = false;
        }
    }

    /** Does what the kernel does for a killed process: it ends every connection, and allows no new one. */
    public void cutOff() {
        cutOff = true;
        links().forEach(SimLink::cut);
        device.cutLinks();
        unplug();
        topology.disconnect(address);
    }

    @Override
    public ListeningSocket listen(InetSocketAddress local, int typeOfService) {
        throw new UnsupportedOperationException("a host does not listen");
    }

    @Override
    public TcpSocket connect(InetSocketAddress target, InetAddress source, int typeOfService) throws ErrnoException {
        if (cutOff) {
            throw new ErrnoException("connect", Errno.EHOSTUNREACH);
        }
        TcpSocket socket = topology.world.network.connect(target, address, typeOfService);
        links.add(topology.world.network.links().getLast());
        return socket;
    }
}
