package io.nvmf4j.core.machine;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.nvmf4j.core.diagnosis.Diagnosis;
import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.machine.RdmaSysfs.Port;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.TransportType;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Checks that iWARP and the kernel's TCP do not use the same port. An iWARP adapter has a TCP stack of its own on the
 * machine's addresses, whose ports the kernel reserves only while iwpmd runs. Each method may block.
 */
public record IwarpPorts(RdmaSysfs machine) {
    /** iwpmd has UDP port 3935. Unlike its process, that shows in a container that shares the machine's network. */
    private static final String PORT_MAPPER_LINE = "\\s*\\d+: \\p{XDigit}+:0F5F .*";

    /** Checks each pair of an RDMA and a TCP listener. Host names are not looked up. */
    public List<Diagnosis> checkListeners(List<Endpoint> listeners) throws IOException {
        List<Diagnosis> found = new ArrayList<>();
        for (InetSocketAddress rdma : literals(listeners, TransportType.RDMA)) {
            for (InetSocketAddress tcp : literals(listeners, TransportType.TCP)) {
                checkPair(rdma, tcp).ifPresent(found::add);
            }
        }
        return found;
    }

    /** Checks that an RDMA listener would not have a TCP listener's address and port on an iWARP device. */
    public Optional<Diagnosis> checkPair(InetSocketAddress rdma, InetSocketAddress tcp) throws IOException {
        if (rdma.getPort() != tcp.getPort() || rdma.getPort() == 0) {
            return Optional.empty();
        }
        List<Port> ports = iwarpPorts();
        if (ports.isEmpty()) {
            return Optional.empty();
        }
        for (NetworkInterface link : Collections.list(NetworkInterface.getNetworkInterfaces())) {
            for (InetAddress address : Collections.list(link.getInetAddresses())) {
                if (!covers(rdma.getAddress(), address) || !covers(tcp.getAddress(), address)) {
                    continue;
                }
                for (Port port : ports) {
                    if (!Collections.disjoint(port.interfaces(), machine.stack(link.getName()))) {
                        return Optional.of(FailureCause.IWARP_PORT_CLASH.seen(
                                "an RDMA and a TCP listener would both have port " + rdma.getPort() + " of "
                                        + RdmaSysfs.show(address) + ", and the iWARP device " + port.device()
                                        + " could take the other's traffic",
                                "give one of them another port or address"));
                    }
                }
            }
        }
        return Optional.empty();
    }

    /** Checks that iwpmd runs if an iWARP adapter is up. Soft iWARP uses the kernel's sockets, and does not need it. */
    public Optional<Diagnosis> checkPortMapper() {
        return iwarpPorts().stream()
                .filter(port -> port.isActive() && !isSoftware(port.device()))
                .findFirst()
                .filter(_ -> !portMapperMayRun())
                .map(port -> FailureCause.NO_IWPMD.seen(
                        port.device() + " is an iWARP adapter, and iwpmd does not run",
                        "install rdma-core and run 'systemctl start iwpmd', outside the container if there is one"));
    }

    private List<Port> iwarpPorts() {
        return machine.ports().stream()
                .filter(port -> port.kind().equals("iWARP"))
                .toList();
    }

    private boolean isSoftware(String device) {
        try {
            Path description = machine.root().resolve("sys/class/infiniband/" + device + "/node_desc");
            return Files.readString(description, ISO_8859_1).startsWith("Software iWARP");
        } catch (IOException _) {
            return false;
        }
    }

    private boolean portMapperMayRun() {
        try (Stream<String> sockets = Files.lines(machine.root().resolve("proc/net/udp"), ISO_8859_1)) {
            return sockets.anyMatch(line -> line.matches(PORT_MAPPER_LINE));
        } catch (IOException _) {
            return true;
        }
    }

    private static boolean covers(InetAddress listener, InetAddress address) {
        return listener.equals(address)
                || (listener.isAnyLocalAddress() && listener.getAddress().length == address.getAddress().length);
    }

    private static List<InetSocketAddress> literals(List<Endpoint> listeners, TransportType transport) {
        return listeners.stream()
                .filter(listener -> listener.transport() == transport)
                .flatMap(listener -> literal(listener).stream())
                .toList();
    }

    private static Optional<InetSocketAddress> literal(Endpoint listener) {
        try {
            return Optional.of(new InetSocketAddress(InetAddress.ofLiteral(listener.host()), listener.port()));
        } catch (IllegalArgumentException _) {
            return Optional.empty();
        }
    }
}
