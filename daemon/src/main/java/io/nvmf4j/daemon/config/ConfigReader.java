package io.nvmf4j.daemon.config;

import static io.nvmf4j.daemon.config.TableReader.validated;

import io.nvmf4j.core.machine.CpuList;
import io.nvmf4j.initiator.Addresses;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.fabrics.ConnectData;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.Nqn;
import io.nvmf4j.proto.fabrics.NvmeUri;
import io.nvmf4j.target.AnaState;
import io.nvmf4j.target.HostKeys;
import io.nvmf4j.target.Listener;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import java.net.InetAddress;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;

/**
 * Checks the nodes of a TOML file, and makes a {@link Config} of them. Values are validated by passing them to the
 * target's own builders.
 */
final class ConfigReader {
    static final int MAX_ANA_GROUP = 128;

    private static final int LONGEST_HOST_NAME = 255;
    private static final String EXAMPLE_NQN = "nqn.2026-12.org.example:vol";

    private final Path directory;
    private final Problems problems;
    private final HostReader hostReader;
    private final Map<String, Integer> subsystemLines = new LinkedHashMap<>();
    private final Map<String, Integer> lines = new HashMap<>();

    ConfigReader(Path directory, Problems problems) {
        this.directory = directory;
        this.problems = problems;
        this.hostReader = new HostReader(directory, problems);
    }

    Config read(ConfigNode node, Path file, Duration keyFileTimeout) {
        TableReader root = new TableReader(node, "the file", problems);
        Config.Settings settings = settings(root.table("target"));
        hostReader.read(root, keyFileTimeout);
        List<SubsystemConfig> subsystems = root.tables("subsystem", "a subsystem")
                .flatMap(table -> subsystem(table).stream())
                .toList();
        List<ListenerConfig> listeners = root.tables("listener", "a listener")
                .flatMap(table -> listener(table).stream())
                .toList();
        root.refuseUnknown();
        // An empty or half-written file must not make a reload remove everything.
        if (listeners.isEmpty() && !problems.hasErrors()) {
            problems.error(0, "it has no listener: add [[listener]] with address = \"nvme+tcp://127.0.0.1:4420\"");
        }
        List<ListenerConfig> reachable = listeners.stream()
                .filter(listener -> !isLoopback(listener.endpoint().host()))
                .toList();
        subsystems.forEach(subsystem -> checkAccess(subsystem, reachable));
        return new Config(
                settings, listeners, subsystems, hostReader.finish(), Optional.of(file.toAbsolutePath()), lines);
    }

    private Config.Settings settings(TableReader table) {
        Target.Builder validator = Target.builder();
        Config.Settings settings = new Config.Settings(
                table.get("reactors", text -> validated(integer(text), validator::reactors)),
                table.list("cpus", CpuList::parse).keySet().stream().reduce(CpuList::with),
                table.get("max_queues", text -> validated(integer(text), validator::maxQueues)),
                table.get(
                        "max_transfer",
                        text -> validated(
                                Math.clamp(Sizes.parse(text), 0, Integer.MAX_VALUE), validator::maxTransferBytes)),
                new TransportConfig(
                        table.get("in_capsule_data_size", TransportConfig::parseInCapsuleBytes),
                        table.flag("relaxed_ordering"),
                        table.flag("shared_receive_queues")),
                table.get("state_dir", this::path),
                table.get("control", this::path),
                table.get("metrics", text -> validated(text, MetricsAddress::parse)));
        try {
            var _ = settings.reactorSpec();
        } catch (IllegalArgumentException e) {
            table.error("cpus", String.valueOf(e.getMessage()));
        }
        table.refuseUnknown();
        return settings;
    }

    private Optional<SubsystemConfig> subsystem(TableReader table) {
        Optional<String> nqn = table.require("nqn", "\"" + EXAMPLE_NQN + "\"")
                .get("nqn", text -> Subsystem.builder(text).build().nqn());
        nqn.ifPresent(name -> {
            table.requireUnique("nqn", "subsystem " + Text.quote(name));
            subsystemLines.putIfAbsent(name, table.line());
        });
        boolean anyHost = table.flag("allow_any_host").orElse(false);
        Map<String, Optional<HostKeys>> hosts = new LinkedHashMap<>();
        table.list("allow_hosts", Nqn::require).forEach((host, _) -> hosts.put(host, hostReader.use(host)));
        if (anyHost && !hosts.isEmpty()) {
            table.error("allow_any_host", "the subsystem both lists hosts and allows any host: choose one");
        }
        Subsystem.Builder validator = Subsystem.builder(EXAMPLE_NQN);
        int minId = table.number("cntlid_min", 1, ConnectData.MAX_CONTROLLER_ID).orElse(1);
        NamespaceReader reader =
                new NamespaceReader(nqn.orElse("a subsystem on line " + table.line()), directory, lines);
        SubsystemConfig subsystem = new SubsystemConfig(
                nqn.orElse(""),
                anyHost,
                // As in nvmet, allow_any_host = false with no listed host admits nobody.
                !anyHost && (table.has("allow_hosts") || table.has("allow_any_host"))
                        ? Optional.of(hosts)
                        : Optional.empty(),
                table.get("serial", text -> validated(text, validator::serial)),
                table.get("model", text -> validated(text, validator::model)),
                table.get("firmware", text -> validated(text, validator::firmware)),
                minId,
                table.number("cntlid_max", minId, ConnectData.MAX_CONTROLLER_ID).orElse(ConnectData.MAX_CONTROLLER_ID),
                table.get("max_io_queues", text -> validated(integer(text), validator::maxIoQueues)),
                table.tables("namespace", "a namespace")
                        .flatMap(entry -> reader.read(entry).stream())
                        .toList());
        table.refuseUnknown();
        return nqn.map(_ -> subsystem);
    }

    private Optional<ListenerConfig> listener(TableReader table) {
        Optional<URI> address = table.require("address", "\"nvme+tcp://127.0.0.1:4420\"")
                .get("address", text -> validated(address(text), Listener::builder));
        address.ifPresent(uri -> table.requireUnique("address", "listener " + uri));
        Optional<Integer> id = table.number("port_id", 0, 0xFFFF);
        id.ifPresent(number -> table.requireUnique("port_id", "port id " + number));
        Set<String> offered = table.list("subsystems", this::knownSubsystem).keySet();
        Listener.Builder validator = Listener.builder(address.orElse(URI.create("nvme+rdma://127.0.0.1")));
        Optional<Integer> typeOfService = table.number("tos", 0, 255);
        Optional<Duration> ackTimeout =
                table.get("ack_timeout", text -> validated(Durations.parse(text), validator::ackTimeout));
        Set<URI> referrals = table.list("referrals", text -> validated(address(text), validator::referral))
                .keySet();
        TableReader ana = table.table("ana");
        Map<Integer, AnaState> states = new TreeMap<>();
        for (String group : ana.keys()) {
            ana.get(group, text -> Map.entry((int) TableReader.wholeNumber(group, 1, MAX_ANA_GROUP), anaState(text)))
                    .ifPresent(entry -> states.put(entry.getKey(), entry.getValue()));
        }
        table.refuseUnknown();
        return address.map(uri -> new ListenerConfig(
                uri,
                id,
                table.has("subsystems") ? Optional.of(new TreeSet<>(offered)) : Optional.empty(),
                states,
                List.copyOf(referrals),
                typeOfService,
                ackTimeout,
                true));
    }

    private String knownSubsystem(String nqn) {
        if (!subsystemLines.containsKey(nqn)) {
            throw new IllegalArgumentException(
                    "there is no subsystem " + Text.quote(nqn) + ": " + Problems.suggest(nqn, subsystemLines.keySet()));
        }
        return nqn;
    }

    private void checkAccess(SubsystemConfig subsystem, List<ListenerConfig> reachable) {
        if (subsystem.anyHost() || subsystem.hosts().isPresent()) {
            return;
        }
        reachable.stream()
                .filter(listener -> listener.offers(subsystem.nqn()))
                .findFirst()
                .ifPresent(listener -> problems.error(
                        subsystemLines.getOrDefault(subsystem.nqn(), 0),
                        "other machines can reach " + subsystem.nqn() + " at " + listener.address()
                                + ": say who may use it, with allow_hosts = [\"NQN\"] or allow_any_host = true"));
    }

    static AnaState anaState(String text) {
        List<String> names =
                Arrays.stream(AnaState.values()).map(ConfigReader::nameOf).toList();
        int index = names.indexOf(text.toLowerCase(Locale.ROOT).replaceAll("[_ ]", "-"));
        if (index < 0) {
            throw new IllegalArgumentException(
                    "there is no ANA state " + Text.quote(text) + ": " + Problems.suggest(text, names));
        }
        return AnaState.values()[index];
    }

    static String nameOf(AnaState state) {
        return state.name().toLowerCase(Locale.ROOT).replace('_', '-');
    }

    /** Normalizes the address, so that a reload does not take another spelling for a change. */
    private static URI address(String text) {
        NvmeUri uri = NvmeUri.of(Addresses.parse(text));
        Endpoint given = uri.endpoint();
        if (given.host().length() > LONGEST_HOST_NAME) {
            throw new IllegalArgumentException(
                    Text.quote(given.host()) + " is too long for a host name: give a name or an IP address");
        }
        String host = given.host().contains("%")
                ? given.host()
                : IpAddresses.parse(given.host())
                        .map(Endpoint::hostOf)
                        .orElse(given.host().toLowerCase(Locale.ROOT));
        return new NvmeUri(new Endpoint(given.transport(), host, given.port()), uri.nqn(), uri.nsid()).toUri();
    }

    /** Does not resolve host names, because checking a file must not wait for DNS. */
    private static boolean isLoopback(String host) {
        return IpAddresses.parse(host).map(InetAddress::isLoopbackAddress).orElse(host.equals("localhost"));
    }

    private Path path(String text) {
        return NamespaceReader.path(directory, text);
    }

    private static int integer(String text) {
        return (int) TableReader.wholeNumber(text, 0, Integer.MAX_VALUE);
    }
}
