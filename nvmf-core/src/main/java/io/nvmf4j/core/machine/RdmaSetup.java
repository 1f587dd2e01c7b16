package io.nvmf4j.core.machine;

import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import io.nvmf4j.core.diagnosis.Diagnosis;
import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.machine.RdmaSysfs.Gid;
import io.nvmf4j.core.machine.RdmaSysfs.Port;
import io.nvmf4j.core.machine.RdmaSysfs.RdmaAddress;
import java.io.IOException;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.nio.channels.FileChannel;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileSystemException;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Finds out why this machine cannot use RDMA. The transport asks after a call has failed, because the libraries use one
 * error number for many faults. {@code doctor} asks before it connects. Each check returns the first fault that it
 * finds, and may block. An instance caches the ports, so one thread uses it, for one diagnosis.
 */
public final class RdmaSetup {
    /** Lists the devices that libibverbs can open. It fails if the libraries are missing. */
    @FunctionalInterface
    public interface Adapters {
        List<RdmaDeviceInfo> list() throws IOException;
    }

    private final RdmaSysfs machine;
    private final Adapters adapters;
    private @Nullable List<Port> ports;

    public RdmaSetup(RdmaSysfs machine, Adapters adapters) {
        this.machine = machine;
        this.adapters = adapters;
    }

    public RdmaSysfs machine() {
        return machine;
    }

    public List<RdmaDeviceInfo> adapters() throws IOException {
        return adapters.list();
    }

    public List<Port> ports() {
        if (ports == null) {
            ports = machine.ports();
        }
        return ports;
    }

    public static Diagnosis noDevice() {
        return FailureCause.NO_DEVICE.seen(
                "this machine has no RDMA device",
                "add a software one with 'rdma link add rxe0 type rxe netdev INTERFACE', or use nvme+tcp://");
    }

    /** Checks that there is an RDMA device at all, and that the connection manager's node can be opened. */
    public Optional<Diagnosis> checkMachine() {
        List<String> devices = machine.devices();
        return devices.isEmpty()
                ? Optional.of(noDevice())
                : checkDeviceNode(String.join(", ", devices), machine.nodes().resolve("rdma_cm"), "rdma_ucm");
    }

    /** Checks that the device can be opened. The node comes first: libibverbs hides a device without one. */
    public Optional<Diagnosis> checkDevice(String device) throws IOException {
        Path node = machine.verbsNode(device).orElse(machine.nodes().resolve("uverbs*"));
        Optional<Diagnosis> closed = checkDeviceNode(device, node, "ib_uverbs");
        if (closed.isPresent()
                || adapters().stream().anyMatch(adapter -> adapter.name().equals(device))) {
            return closed;
        }
        return Optional.of(
                FailureCause.NO_PROVIDER.seen(
                        "the kernel has " + device + ", for which libibverbs has no working provider",
                        "run 'apt install ibverbs-providers' or 'dnf install libibverbs', inside the container if there is one"));
    }

    /** Checks that the port is active, and that an address of this machine leads to it. */
    public Optional<Diagnosis> checkPort(Port port) throws IOException {
        String link = port.interfaces().stream().findFirst().orElse("INTERFACE");
        if (!port.isActive()) {
            return Optional.of(FailureCause.PORT_DOWN.seen(
                    port.name() + " is " + port.state(),
                    port.state().equals("INIT")
                            ? "start a subnet manager, such as with 'systemctl start opensm'"
                            : "check the cable and the switch, and run 'ip link set " + link + " up'"));
        }
        if (port.kind().equals("InfiniBand") && port.interfaces().isEmpty()) {
            return Optional.of(
                    FailureCause.NO_GID.seen(
                            port.name() + " has no IPoIB interface, without which no address leads to it",
                            "run 'modprobe ib_ipoib' and give the new interface an address; give a container '--network host'"));
        }
        for (Gid gid : port.gids()) {
            if (NetworkInterface.getByInetAddress(gid.address()) != null) {
                return Optional.empty();
            }
        }
        return port.isRoce()
                ? Optional.of(FailureCause.NO_GID.seen(
                        port.gids().isEmpty()
                                ? "every GID of " + port.name() + " is zero"
                                : "no GID of " + port.name() + " is an address of this machine",
                        "run 'ip address add ADDRESS/BITS dev " + link + "'; give a container '--network host', or"
                                + " a macvlan or SR-IOV interface of the device"))
                : Optional.empty();
    }

    /** The RDMA ports under the route's interface. A port that has the source address as a GID is preferred. */
    public List<Port> portsOf(IpRoute route) {
        List<Port> exact = ports().stream()
                .filter(port -> !gidsOf(port, route.source()).isEmpty())
                .toList();
        Set<String> stack = machine.stack(route.interfaceName());
        return exact.isEmpty()
                ? ports().stream()
                        .filter(port -> port.interfaces().stream().anyMatch(stack::contains))
                        .toList()
                : exact;
    }

    /** Checks that the route leaves by an interface with a working RDMA port. */
    public Optional<Diagnosis> checkRoute(IpRoute route) throws IOException {
        return checkInterface(route, "the route leaves by ", "connect with --host-traddr ");
    }

    /** Checks that the address is on a working RDMA port. An address that is not local passes this check. */
    public Optional<Diagnosis> checkListenAddress(InetAddress address) throws IOException {
        NetworkInterface link = NetworkInterface.getByInetAddress(address);
        return link == null
                ? Optional.empty()
                : checkInterface(
                        new IpRoute(link.getName(), address, null, true),
                        RdmaSysfs.show(address) + " is on ",
                        "listen on ");
    }

    /** Checks for RoCE v1 on a routed path. The connection manager prefers RoCE v2 unless configured otherwise. */
    public Optional<Diagnosis> checkRoceVersion(IpRoute route) {
        InetAddress gateway = route.gateway();
        if (gateway == null) {
            return Optional.empty();
        }
        for (Port port : portsOf(route)) {
            List<Gid> gids = gidsOf(port, route.source());
            boolean hasV2 = gids.stream().anyMatch(gid -> gid.type().endsWith("v2"));
            if (port.isRoce()
                    && !gids.isEmpty()
                    && (!hasV2 || machine.chosenRoceMode(port).endsWith("v1"))) {
                return Optional.of(FailureCause.ROCE_V1_ROUTED.seen(
                        port.name() + " connects with RoCE v1, and the target is behind the router "
                                + RdmaSysfs.show(gateway),
                        hasV2
                                ? "run 'echo RoCE v2 > /sys/kernel/config/rdma_cm/" + port.device() + "/ports/"
                                        + port.number() + "/default_roce_mode'"
                                : "turn RoCE v2 on in the driver, put both ends on one subnet, or use nvme+tcp://"));
            }
        }
        return Optional.empty();
    }

    private Optional<Diagnosis> checkInterface(IpRoute route, String subject, String choose) throws IOException {
        List<Port> candidates = portsOf(route);
        Optional<Diagnosis> first = Optional.empty();
        for (Port port : candidates) {
            Optional<Diagnosis> fault = checkDevice(port.device());
            fault = fault.isPresent() ? fault : checkPort(port);
            if (fault.isEmpty()) {
                return fault;
            }
            first = first.isPresent() ? first : fault;
        }
        if (first.isPresent()) {
            return first;
        }
        if (ports().stream()
                .anyMatch(
                        port -> port.kind().equals("iWARP") && port.interfaces().isEmpty())) {
            return Optional.empty(); // Older kernels do not say which interface such a device is on.
        }
        List<RdmaAddress> others = RdmaSysfs.addresses(ports());
        if (others.isEmpty()) { // No device is usable, which matters more than the choice of interface.
            for (Port port : ports()) {
                Optional<Diagnosis> fault = port.isActive() ? checkPort(port) : Optional.empty();
                if (fault.isPresent()) {
                    return fault;
                }
            }
        }
        String name = route.interfaceName();
        List<String> below = machine.stack(name).stream().skip(1).toList();
        String instead = others.isEmpty()
                ? ""
                : choose + others.getFirst().host() + " (" + others.getFirst().device() + " on "
                        + others.getFirst().interfaceName() + ") if the peer is on that network, or ";
        return Optional.of(FailureCause.NO_RDMA_INTERFACE.seen(
                subject + name + (below.isEmpty() ? "" : " (over " + String.join(", ", below) + ")")
                        + ", which has no RDMA device",
                instead + "add a software one with 'rdma link add rxe_" + name + " type rxe netdev " + name
                        + "', or use nvme+tcp://"));
    }

    private static List<Gid> gidsOf(Port port, InetAddress address) {
        return port.gids().stream().filter(gid -> gid.address().equals(address)).toList();
    }

    /** Opens and closes the node, which has no side effect. Nothing else reveals a container's device filter. */
    private Optional<Diagnosis> checkDeviceNode(String devices, Path node, String module) {
        String container = "give the container '--device " + machine.nodes() + "'";
        try {
            FileChannel.open(node, READ, WRITE).close();
            return Optional.empty();
        } catch (NoSuchFileException e) {
            return Optional.of(FailureCause.DEVICE_NODE.seen(
                    "the kernel has " + devices + ", but " + node + " is missing",
                    "run 'modprobe " + module + "', or " + container));
        } catch (IOException e) {
            String reason = e instanceof AccessDeniedException
                    ? "Permission denied"
                    : e instanceof FileSystemException failed ? failed.getReason() : e.getMessage();
            return Optional.of(FailureCause.DEVICE_NODE.seen(
                    "the kernel has " + devices + ", but " + node + " cannot be opened (" + reason + ")",
                    "run 'chmod a+rw " + node + "', as rdma-core's udev rules do, or " + container));
        }
    }
}
