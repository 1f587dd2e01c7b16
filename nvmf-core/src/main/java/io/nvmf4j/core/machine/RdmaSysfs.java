package io.nvmf4j.core.machine;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.groupingBy;

import io.nvmf4j.proto.Text;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * Reads the RDMA devices and network interfaces from sysfs. A test can supply another root directory. Reading may
 * block, and sends no packets. A file that cannot be read counts as empty.
 */
public record RdmaSysfs(Path root) {
    public static final RdmaSysfs SYSTEM = new RdmaSysfs(Path.of("/"));

    /** An entry of a port's GID table. The type is {@code RoCE v2} or {@code IB/RoCE v1}. */
    public record Gid(int index, InetAddress address, String type, String interfaceName) {}

    /** The kind is {@code InfiniBand}, {@code RoCE} or {@code iWARP}. Only GIDs that are in use are listed. */
    public record Port(
            String device, int number, String kind, String state, String rate, List<Gid> gids, Set<String> interfaces) {
        public boolean isActive() {
            return state.equals("ACTIVE");
        }

        public boolean isRoce() {
            return kind.equals("RoCE");
        }

        public String name() {
            return device + " port " + number;
        }
    }

    /** An address of this machine, on an interface that has an RDMA device. */
    public record RdmaAddress(String device, String interfaceName, InetAddress address) {
        /** The address as a host name. A link-local IPv6 address gets its interface as a suffix. */
        public String host() {
            return address instanceof Inet6Address && address.isLinkLocalAddress()
                    ? show(address) + "%" + interfaceName
                    : show(address);
        }
    }

    /** The address as text, without the interface that Java adds to an IPv6 address. */
    public static String show(InetAddress address) {
        return address.getHostAddress().replaceFirst("%.*", "");
    }

    public List<String> devices() {
        return names(root.resolve("sys/class/infiniband"));
    }

    public List<Port> ports() {
        return devices().stream()
                .flatMap(device -> names(directory(device).resolve("ports")).stream()
                        .filter(number -> number.matches("\\d{1,3}"))
                        .map(number -> port(device, Integer.parseInt(number))))
                .toList();
    }

    /** The local addresses of these ports, most useful first: IPv4 before IPv6, and link-local last. */
    public static List<RdmaAddress> addresses(List<Port> ports) throws IOException {
        Set<RdmaAddress> found = new LinkedHashSet<>();
        for (Port port : ports) {
            for (String name : port.interfaces()) {
                NetworkInterface link = NetworkInterface.getByName(name);
                if (link != null && link.isUp()) {
                    link.inetAddresses().forEach(address -> found.add(new RdmaAddress(port.device(), name, address)));
                }
            }
        }
        return found.stream()
                .sorted(Comparator.comparing((RdmaAddress one) -> one.address().isLinkLocalAddress())
                        .thenComparing(one -> one.address() instanceof Inet6Address))
                .toList();
    }

    /** The interface, and then those that it is stacked on: a VLAN's parent, a bond's members. */
    public Set<String> stack(String interfaceName) {
        List<String> stack = new ArrayList<>(List.of(interfaceName));
        for (int i = 0; i < stack.size(); i++) {
            names(link(stack.get(i))).stream()
                    .filter(name -> name.startsWith("lower_"))
                    .map(name -> name.substring("lower_".length()))
                    .filter(name -> !stack.contains(name))
                    .toList()
                    .forEach(stack::add);
        }
        return new LinkedHashSet<>(stack);
    }

    public Optional<Long> mtu(String interfaceName) {
        return number(link(interfaceName).resolve("mtu"));
    }

    /** Reads the wanted counters that the port has, both standard and driver-specific. */
    public Map<String, Long> counters(Port port, Predicate<String> wanted) {
        Map<String, Long> counters = new TreeMap<>();
        for (String group : List.of("counters", "hw_counters")) {
            Path directory = directory(port.device()).resolve("ports/" + port.number() + "/" + group);
            names(directory).stream()
                    .filter(wanted)
                    .forEach(name -> number(directory.resolve(name)).ifPresent(value -> counters.put(name, value)));
        }
        return counters;
    }

    /** A file in the device's directory, such as {@code fw_ver} or {@code device/vendor}. */
    public Optional<String> attribute(String device, String file) {
        return Optional.of(read(directory(device).resolve(file))).filter(text -> !text.isEmpty());
    }

    /** The kernel driver of the device's PCI function. A software device has none. */
    public Optional<String> driver(String device) {
        try {
            Path driver = Files.readSymbolicLink(directory(device).resolve("device/driver"));
            return Optional.ofNullable(driver.getFileName()).map(Path::toString);
        } catch (IOException absent) {
            return Optional.empty();
        }
    }

    /** The GID type that an administrator chose in configfs for the port's connections, or an empty string. */
    String chosenRoceMode(Port port) {
        return read(root.resolve(
                "sys/kernel/config/rdma_cm/" + port.device() + "/ports/" + port.number() + "/default_roce_mode"));
    }

    Path nodes() {
        return root.resolve("dev/infiniband");
    }

    Optional<Path> verbsNode(String device) {
        Path all = root.resolve("sys/class/infiniband_verbs");
        return names(all).stream()
                .filter(name -> read(all.resolve(name + "/ibdev")).equals(device))
                .map(nodes()::resolve)
                .findFirst();
    }

    /** For RoCE and iWARP, each GID names its interface. An IPoIB interface is listed under the adapter. */
    private Port port(String device, int number) {
        Path adapter = directory(device);
        Path port = adapter.resolve("ports/" + number);
        List<Gid> gids = gids(port);
        Set<String> interfaces = new LinkedHashSet<>();
        gids.forEach(gid -> interfaces.add(gid.interfaceName()));
        interfaces.add(
                read(port.resolve("gid_attrs/ndevs/0"))); // iWARP's only GID is not an address, and looks unused.
        interfaces.add(read(adapter.resolve("parent")));
        interfaces.remove("");
        if (interfaces.isEmpty()) {
            interfaces.addAll(interfacesOfPort(adapter, number));
        }
        String kind = read(adapter.resolve("node_type")).endsWith("RNIC")
                ? "iWARP"
                : read(port.resolve("link_layer")).equals("InfiniBand") ? "InfiniBand" : "RoCE";
        String state = read(port.resolve("state")).replaceFirst("^\\d+: ", "");
        return new Port(device, number, kind, state, read(port.resolve("rate")), gids, interfaces);
    }

    /** Where an adapter has several ports, {@code dev_port} counts them from 0. Some drivers leave it 0 for all. */
    private static List<String> interfacesOfPort(Path adapter, int portNumber) {
        Path directory = adapter.resolve("device/net");
        Map<Long, List<String>> byPort = names(directory).stream()
                .collect(groupingBy(
                        name -> number(directory.resolve(name + "/dev_port")).orElse(0L)));
        boolean numbered = byPort.keySet().stream().anyMatch(index -> index > 0)
                && names(adapter.resolve("ports")).size() > 1;
        return numbered ? byPort.getOrDefault(portNumber - 1L, List.of()) : names(directory);
    }

    /** The GID table has gaps, because the entries of other network namespaces read as zero. */
    private static List<Gid> gids(Path port) {
        List<Gid> gids = new ArrayList<>();
        String table = port.resolve("gids") + "/";
        for (int index = 0; ; index++) {
            String text = read(table + index);
            if (text.isEmpty()) {
                return gids;
            } else if (!text.endsWith(":0000:0000:0000:0000") && text.matches("(\\p{XDigit}{4}:?){8}")) {
                try {
                    gids.add(new Gid(
                            index,
                            InetAddress.getByAddress(HexFormat.of().parseHex(text.replace(":", ""))),
                            read(port.resolve("gid_attrs/types/" + index)),
                            read(port.resolve("gid_attrs/ndevs/" + index))));
                } catch (IOException e) {
                    throw new UncheckedIOException(e);
                }
            }
        }
    }

    private Path directory(String device) {
        return root.resolve("sys/class/infiniband").resolve(device);
    }

    private Path link(String interfaceName) {
        return root.resolve("sys/class/net").resolve(interfaceName);
    }

    private static Optional<Long> number(Path file) {
        return Optional.of(read(file)).filter(text -> text.matches("\\d{1,18}")).map(Long::valueOf);
    }

    private static String read(Path file) {
        return read(file.toString());
    }

    /** A GID table can have a thousand files, so this avoids the overhead of {@link Files}. */
    private static String read(String file) {
        try (FileInputStream in = new FileInputStream(file)) {
            byte[] line = new byte[128];
            return new String(line, 0, Math.max(0, in.read(line)), UTF_8).strip();
        } catch (IOException absent) {
            return "";
        }
    }

    private static List<String> names(Path directory) {
        try (Stream<Path> entries = Files.list(directory)) {
            return entries.map(entry -> Text.printable(String.valueOf(entry.getFileName())))
                    .sorted()
                    .toList();
        } catch (IOException | UncheckedIOException absent) {
            return List.of();
        }
    }
}
