package io.nvmf4j.interop.sim.world;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.rdma.RdmaTransport;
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
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;

/** How one process of a host reaches the networks: its RDMA device and its sockets. The world's thread owns it. */
public final class Adapter implements Sockets {
    private final Wires wires;
    private final InetAddress address;
    private final SimMachine machine;
    private final Set<SimLink> links = new HashSet<>();
    private SimDevice device;
    private boolean plugged;
    private boolean cutOff;

    Adapter(Wires wires, InetAddress address) {
        this.wires = wires;
        this.address = address;
        this.machine = wires.world.fabric.addMachine();
        plugIn();
    }

    public Stream<Transport> transports() {
        return Stream.of(new RdmaTransport(machine), new TcpTransport(this));
    }

    public List<SimLink> links() {
        return wires.world.network.links().stream().filter(links::contains).toList();
    }

    public List<SimQueuePair> queuePairs() {
        return device.queuePairs();
    }

    public void plugIn() {
        if (!cutOff) {
            device = machine.addDevice("host", wires.limits, address);
            plugged = true;
        }
    }

    public void unplug() {
        if (plugged) {
            device.remove();
            plugged = false;
        }
    }

    /** Does what the kernel does for a killed process: the target finds each connection ended, and no new one comes. */
    public void cutOff() {
        cutOff = true;
        links().forEach(SimLink::cut);
        device.cutLinks();
        unplug();
        wires.disconnect(address);
    }

    @Override
    public ListeningSocket listen(InetSocketAddress local) {
        throw new UnsupportedOperationException("a host does not listen");
    }

    @Override
    public TcpSocket connect(InetSocketAddress target, InetAddress source, int typeOfService) throws ErrnoException {
        if (cutOff) {
            throw new ErrnoException("connect", Errno.EHOSTUNREACH);
        }
        TcpSocket socket = wires.world.network.connect(target, address, typeOfService);
        links.add(wires.world.network.links().getLast());
        return socket;
    }
}
