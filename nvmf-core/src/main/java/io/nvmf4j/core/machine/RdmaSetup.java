package io.nvmf4j.core.machine;

import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import io.nvmf4j.core.diagnosis.Diagnosis;
import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.machine.Sysfs.Gid;
import io.nvmf4j.core.machine.Sysfs.Port;
import io.nvmf4j.core.machine.Sysfs.RdmaAddress;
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
 * Finds what keeps this machine from using RDMA. The transport asks after a call has failed, since the libraries give one
 * error number for many faults, and the doctor asks beforehand. Each method gives the first fault, and may block. It
 * remembers the ports, so one thread uses it, for one diagnosis.
 */
public final class RdmaSetup {
    /** The devices that libibverbs can open. It fails if the libraries are missing. */
    @FunctionalInterface
    public interface Adapters {
        List<RdmaDeviceInfo> list() throws IOException;
    }

    private final Sysfs machine;
    private final Adapters adapters;
    private @Nullable List<Port> ports;

    public RdmaSetup(Sysfs machine, Adapters adapters) {
        this.machine = machine;
        this.adapters = adapters;
    }

    public Sysfs machine() {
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

    /** What stops every device: there is none, or no way to the connection manager. */
    public Optional<Diagnosis> checkMachine() {
        List<String> devices = machine.devices();
        return devices.isEmpty()
                ? Optional.of(noDevice())
                : checkDeviceNode(String.join(", ", devices), machine.nodes().resolve("rdma_cm"), "rdma_ucm");
    }

    /** Why the device cannot be opened. libibverbs hides one whose node is missing, so the node comes first. */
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

    /** Why the port carries nothing. */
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

    /** The ports behind an interface. Where a GID names the address, that settles which. */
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

    /** Why no connection can leave by this route. */
    public Optional<Diagnosis> checkRoute(IpRoute route) throws IOException {
        return checkInterface(route, "the route leaves by ", "connect with --host-traddr ");
    }

    /** Why nothing can listen on this address. One that this machine lacks is no fault of RDMA's. */
    public Optional<Diagnosis> checkListenAddress(InetAddress address) throws IOException {
        NetworkInterface link = NetworkInterface.getByInetAddress(address);
        return link == null
                ? Optional.empty()
                : checkInterface(
                        new IpRoute(link.getName(), address, null, true),
                        Sysfs.show(address) + " is on ",
                        "listen on ");
    }

    /** Why packets that take this route get no answer. The connection manager prefers RoCE v2 unless told otherwise. */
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
                                + Sysfs.show(gateway),
                        hasV2
                                ? "run 'echo RoCE v2 > /sys/kernel/config/rdma_cm/" + port.device() + "/ports/"
                                        + port.number() + "/default_roce_mode'"
                                : "turn RoCE v2 on in the driver, put both ends on one subnet, or use nvme+tcp://"));
            }
        }
        return Optional.empty();
    }

    private Optional<Diagnosis> checkInterface(IpRoute route, String subject, String choose) throws IOException {
        List<Port> behind = portsOf(route);
        Optional<Diagnosis> first = Optional.empty();
        for (Port port : behind) {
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
        List<RdmaAddress> others = Sysfs.addresses(ports());
        if (others.isEmpty()) { // Then the devices' own fault says more than the interface's.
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

    /** Only opening it shows what a container's device filter forbids. That alone changes nothing. */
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
