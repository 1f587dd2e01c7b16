package io.nvmf4j.cli;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;

/** Finds this machine's own addresses on the interfaces that have an RDMA device. It reads, and sends nothing. */
final class RdmaAddresses {
    static final Path SYSFS = Path.of("/sys/class/infiniband");

    private RdmaAddresses() {}

    record Candidate(String device, String interfaceName, InetAddress address) {
        /** Only a link-local address needs its interface. */
        String host() {
            String bare = address.getHostAddress().replaceFirst("%.*", "");
            return address instanceof Inet6Address && address.isLinkLocalAddress() ? bare + "%" + interfaceName : bare;
        }
    }

    static List<String> devices(Path sysfs) {
        return children(sysfs).stream().map(RdmaAddresses::name).toList();
    }

    /** The likeliest first: IPv4 before IPv6, and link-local last. */
    static List<Candidate> candidates(Path sysfs) throws IOException {
        List<Candidate> candidates = new ArrayList<>();
        for (Path device : children(sysfs)) {
            for (String name : interfaces(device)) {
                NetworkInterface link = NetworkInterface.getByName(name);
                if (link != null && link.isUp()) {
                    link.inetAddresses().forEach(address -> candidates.add(new Candidate(name(device), name, address)));
                }
            }
        }
        candidates.sort(Comparator.comparing((Candidate one) -> one.address().isLinkLocalAddress())
                .thenComparing(one -> one.address() instanceof Inet6Address));
        return candidates;
    }

    /** RoCE and iWARP name an interface with each GID. InfiniBand's are found under the adapter that they share. */
    private static Set<String> interfaces(Path device) {
        Set<String> names = new LinkedHashSet<>();
        for (Path port : children(device.resolve("ports"))) {
            children(port.resolve("gid_attrs/ndevs")).forEach(gid -> names.add(read(gid)));
        }
        children(device.resolve("device/net")).forEach(link -> names.add(name(link)));
        names.add(read(device.resolve("parent")));
        names.remove("");
        return names;
    }

    /** The kernel fails the read of an unused GID. */
    private static String read(Path file) {
        try {
            return Files.readString(file).strip();
        } catch (IOException absent) {
            return "";
        }
    }

    private static List<Path> children(Path directory) {
        try (Stream<Path> children = Files.list(directory)) {
            return children.sorted().toList();
        } catch (IOException | UncheckedIOException absent) {
            return List.of();
        }
    }

    private static String name(Path path) {
        return String.valueOf(path.getFileName());
    }
}
