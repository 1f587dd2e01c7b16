package io.nvmf4j.cli.selftest;

import io.nvmf4j.cli.doctor.DeviceLimits;
import io.nvmf4j.cli.doctor.LossCounters;
import io.nvmf4j.cli.selftest.SelftestReport.Device;
import io.nvmf4j.cli.selftest.SelftestReport.Host;
import io.nvmf4j.cli.selftest.SelftestReport.Route;
import io.nvmf4j.cli.selftest.SelftestReport.Versions;
import io.nvmf4j.core.machine.IpRoute;
import io.nvmf4j.core.machine.RdmaDeviceInfo;
import io.nvmf4j.core.machine.RdmaSetup;
import io.nvmf4j.core.machine.RdmaSysfs;
import io.nvmf4j.core.machine.RdmaSysfs.Port;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.transport.HostSession.RdmaPort;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.fabrics.NvmeUri;
import io.nvmf4j.proto.fabrics.TransportType;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What the report says of this machine, and of the RDMA port that the test uses. The first step's thread finds the route
 * and the port, and the main thread calls the rest.
 */
final class LocalMachine {
    /** Drivers name their counters as they like. These words mark errors beyond those that {@code doctor} knows. */
    private static final Pattern ERROR_COUNTER = Pattern.compile(
            "(?<!def)err|fail|drop|discard|nak|out_of|overrun|downed|retrans|timeout", Pattern.CASE_INSENSITIVE);

    /** rdma-core names the file libibverbs.so.1.ABI.RELEASE. */
    private static final Pattern LIBIBVERBS = Pattern.compile("/libibverbs\\.so\\.1(?:\\.\\d+\\.(\\S+))?");

    private final String version;
    private final RdmaSetup setup;
    private final RdmaSysfs sysfs;
    private final LockedMemory memory;
    private volatile @Nullable Route route;
    private volatile @Nullable Watched watched;

    /** The port's counters when {@link #takeNewErrors} last read them. */
    private Map<String, Long> taken = Map.of();

    /** {@code port} is empty if sysfs lacks it. */
    private record Watched(
            RdmaPort id,
            boolean connected,
            Optional<Port> port,
            Optional<RdmaDeviceInfo> info,
            Map<String, Long> start) {}

    LocalMachine(String version, RdmaSetup setup, LockedMemory memory) {
        this.version = version;
        this.setup = setup;
        this.sysfs = setup.machine();
        this.memory = memory;
    }

    /** Looks up the route, and with it the port that a connection should use, in case none succeeds. */
    void findRoute(URI uri, Options options) {
        try {
            InetAddress target =
                    Platform.system().resolve(NvmeUri.of(uri).endpoint().host());
            InetAddress source = options.sourceAddress().isPresent()
                    ? Platform.system().resolve(options.sourceAddress().get())
                    : null;
            IpRoute found = isRdma(uri) ? IpRoute.overRdma(target, source) : IpRoute.to(target, source);
            route = new Route(
                    RdmaSysfs.show(found.source()),
                    Text.printable(found.interfaceName()),
                    sysfs.mtu(found.interfaceName()),
                    Optional.ofNullable(found.gateway()).map(RdmaSysfs::show),
                    found.local());
            List<Port> ports = isRdma(uri) ? setup.portsOf(found) : List.of();
            if (!ports.isEmpty()) {
                watch(new RdmaPort(ports.getFirst().device(), ports.getFirst().number()), false);
            }
        } catch (IOException e) {
            // If this matters, the connect fails next, with a diagnosis.
            route = null;
        }
    }

    /** Takes the port that a connection has used. */
    void use(RdmaPort id) {
        Watched guess = watched;
        if (guess != null && guess.id.equals(id)) {
            watched = new Watched(id, true, guess.port, guess.info, guess.start);
        } else {
            watch(id, true);
        }
    }

    /** The memlock budget that limits a connection to this address. */
    LockedMemory budgetFor(URI uri) {
        return isRdma(uri) ? memory : new LockedMemory(LockedMemory.UNLIMITED);
    }

    Versions versions() {
        return new Versions(
                version,
                System.getProperty("java.vendor") + " " + Runtime.version(),
                System.getProperty("os.version"),
                rdmaCore(),
                System.getProperty("os.arch"));
    }

    Host host(Options options) {
        return new Host(
                Text.printable(options.hostNqn()),
                Runtime.getRuntime().availableProcessors(),
                memory.pageBytes(),
                Optional.of(memory.limitBytes()).filter(bytes -> bytes != LockedMemory.UNLIMITED));
    }

    Optional<Route> route() {
        return Optional.ofNullable(route);
    }

    Optional<Device> device() {
        return Optional.ofNullable(watched).map(this::describe);
    }

    /** The error counters that have risen since the last call, with their rises. */
    Map<String, Long> takeNewErrors() {
        Watched now = watched;
        Map<String, Long> rises = now == null ? new TreeMap<>() : rises(now);
        Map<String, Long> earlier = taken;
        taken = Map.copyOf(rises);
        rises.replaceAll((name, rise) -> rise - earlier.getOrDefault(name, 0L));
        rises.entrySet().removeIf(rise -> rise.getValue() <= 0 || !isError(rise.getKey()));
        return rises;
    }

    private void watch(RdmaPort id, boolean connected) {
        Optional<Port> port = setup.ports().stream()
                .filter(any -> any.device().equals(id.device()) && any.number() == id.number())
                .findFirst();
        Optional<RdmaDeviceInfo> info;
        try {
            info = setup.adapters().stream()
                    .filter(any -> any.name().equals(id.device()))
                    .findFirst();
        } catch (IOException noLibrary) {
            info = Optional.empty();
        }
        watched = new Watched(id, connected, port, info, counters(port));
    }

    private Device describe(Watched used) {
        String name = used.id.device();
        Map<String, Long> errors = rises(used);
        Map<String, Long> others = new TreeMap<>(errors);
        errors.keySet().removeIf(counter -> !isError(counter));
        others.entrySet().removeIf(rise -> rise.getValue() == 0 || isError(rise.getKey()));
        return new Device(
                Text.printable(name),
                used.id.number(),
                used.connected,
                driver(name),
                attribute(name, "device/driver/module/version"),
                attribute(name, "fw_ver"),
                attribute(name, "board_id"),
                attribute(name, "device/vendor")
                        .flatMap(vendor -> attribute(name, "device/device").map(model -> vendor + ":" + model))
                        .map(id -> id.replace("0x", "")),
                attribute(name, "device/current_link_speed")
                        .flatMap(speed ->
                                attribute(name, "device/current_link_width").map(lanes -> speed + " x" + lanes)),
                used.port.map(Port::kind),
                used.port.map(Port::state),
                used.port.map(Port::rate),
                used.info.map(info -> info.mtuBytes().get(used.id.number())),
                DeviceLimits.of(used.info),
                errors,
                others);
    }

    /** A software device has no PCI driver, but describes itself. A NIC's description would hold the host's name. */
    private Optional<String> driver(String device) {
        return sysfs.driver(device)
                .map(Text::printable)
                .or(() -> attribute(device, "parent").flatMap(_ -> attribute(device, "node_desc")));
    }

    private Optional<String> attribute(String device, String file) {
        return sysfs.attribute(device, file).map(Text::printable);
    }

    private Map<String, Long> counters(Optional<Port> port) {
        return port.map(known -> sysfs.counters(known, _ -> true)).orElse(Map.of());
    }

    private Map<String, Long> rises(Watched used) {
        Map<String, Long> rises = new TreeMap<>(counters(used.port));
        rises.keySet().retainAll(used.start.keySet());
        rises.replaceAll((name, value) -> value - used.start.getOrDefault(name, value));
        return rises;
    }

    private static boolean isError(String counter) {
        return LossCounters.DEVICE_COUNTERS.contains(counter)
                || ERROR_COUNTER.matcher(counter).find();
    }

    /** libibverbs has no call for its version, so this reads the name of the file that is mapped. */
    private Optional<String> rdmaCore() {
        try (Stream<String> maps = Files.lines(sysfs.root().resolve("proc/self/maps"), StandardCharsets.ISO_8859_1)) {
            return maps.map(LIBIBVERBS::matcher)
                    .filter(Matcher::find)
                    .map(found -> found.group(1) == null ? "unknown" : Text.printable(found.group(1)))
                    .findFirst();
        } catch (IOException | UncheckedIOException e) {
            return Optional.empty();
        }
    }

    private static boolean isRdma(URI uri) {
        return NvmeUri.of(uri).endpoint().transport() == TransportType.RDMA;
    }
}
