package io.nvmf4j.cli.target;

import io.nvmf4j.cli.io.ExitStatus;
import io.nvmf4j.cli.options.AddressOptions;
import io.nvmf4j.cli.options.Subcommand;
import io.nvmf4j.cli.options.TraceOptions;
import io.nvmf4j.core.machine.CpuList;
import io.nvmf4j.core.machine.RdmaSysfs;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.daemon.Daemon;
import io.nvmf4j.daemon.config.Config;
import io.nvmf4j.daemon.config.ConfigFile;
import io.nvmf4j.daemon.config.IpAddresses;
import io.nvmf4j.daemon.config.ListenerConfig;
import io.nvmf4j.daemon.config.NamespaceConfig;
import io.nvmf4j.daemon.config.SubsystemConfig;
import io.nvmf4j.daemon.text.Failures;
import io.nvmf4j.daemon.text.Json;
import io.nvmf4j.initiator.Addresses;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.fabrics.ConnectData;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.Nqn;
import io.nvmf4j.proto.fabrics.NvmeUri;
import io.nvmf4j.proto.fabrics.TransportType;
import io.nvmf4j.target.HostKeys;
import io.nvmf4j.target.Listener;
import io.nvmf4j.target.Target;
import io.nvmf4j.target.internal.spec.ListenerSpec;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.ArgSpec;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** Runs a target until a signal stops it. Its flags and {@code --config} both produce a {@link Config}. */
@Command(
        name = "serve",
        header = "Serve files, block devices or memory as NVMe disks.",
        description = "Serves one subsystem, with a namespace for each BACKEND, or all that --config describes. Once"
                + " hosts can connect, it prints a line of the word 'ready' and each device's URI; --json prints that line as"
                + " JSON. It tells systemd if NOTIFY_SOCKET is set. SIGHUP reloads. SIGTERM and SIGINT disconnect the"
                + " hosts, flush the storage and exit with status 0, or 1 if a flush fails.")
public final class ServeCommand extends Subcommand {
    private static final Duration POLL_PERIOD = Duration.ofMillis(200);

    private static final Set<String> BESIDE_CONFIG = Set.of(
            "--config",
            "--control",
            "--state-dir",
            "--metrics",
            "--reactors",
            "--cpus",
            "--in-capsule-data-size",
            "--no-relaxed-ordering",
            "--no-shared-receive-queues",
            "--trace",
            "--trace-size",
            "--json",
            "--verbose");

    @Spec
    private @Nullable CommandSpec spec;

    @Option(
            names = {"-c", "--config"},
            paramLabel = "FILE",
            description = "Serve what this file describes: our TOML, or the config.json of nvmetcli. Beside it,"
                    + " the flags for keys of [target] apply, and override the file. So does --trace.")
    private @Nullable Path configFile;

    @Option(
            names = "--listen",
            paramLabel = "URI",
            description = "Listen on nvme+rdma://HOST[:PORT] or nvme+tcp://HOST[:PORT]; repeat it for more listeners."
                    + " Port 0 takes a free port. The default is nvme+tcp://127.0.0.1:4420. Any address but loopback"
                    + " needs --allow-host or --allow-any-host.")
    private List<String> listen = new ArrayList<>();

    @Option(
            names = {"-n", "--nqn"},
            paramLabel = "NQN",
            description = "The subsystem's name. The default is nqn.2026-12.io.nvmf4j: and this machine's host name.")
    private @Nullable String nqn;

    @Option(
            names = "--allow-host",
            paramLabel = "NQN",
            description = "Admit the host with this NQN, and no host that is not listed; repeat it for more hosts.")
    private List<String> allowedHosts = new ArrayList<>();

    @Option(
            names = "--allow-any-host",
            description = "Let every machine that can reach a listener read and write the storage.")
    private boolean anyHost;

    @Mixin
    private BackendOptions storage = new BackendOptions();

    @Option(
            names = "--reactors",
            paramLabel = "N",
            description = "The number of threads that serve I/O. The default is one for every two processors, up to 32,"
                    + " as far as memory allows.")
    private @Nullable Integer reactors;

    @Option(
            names = "--cpus",
            paramLabel = "LIST",
            description =
                    "Pin one of those threads to each of these CPUs, such as 0-3,8. It replaces the file's reactors"
                            + " and cpus.")
    private @Nullable String cpus;

    @Option(
            names = "--cntlid-range",
            paramLabel = "MIN-MAX",
            description = "The controller ids to hand out. Targets that serve the same subsystem need ranges that do"
                    + " not overlap. The default is 1-65519.")
    private @Nullable String controllerIds;

    @Option(
            names = "--state-dir",
            paramLabel = "DIR",
            description = "Where to keep what must outlive a restart. The default is the first that is set of"
                    + " $STATE_DIRECTORY, $XDG_STATE_HOME/nvmf4j and ~/.local/state/nvmf4j.")
    private @Nullable Path stateDirectory;

    @Option(
            names = "--control",
            paramLabel = "SOCKET",
            description = "The Unix socket for status and reload, open to this user and root. The default is PID.sock"
                    + " in $RUNTIME_DIRECTORY; else for root in /run/nvmf4j, and for others in $XDG_RUNTIME_DIR/nvmf4j"
                    + " or /tmp/nvmf4j-UID.")
    private @Nullable Path controlSocket;

    @Option(
            names = "--metrics",
            paramLabel = "HOST:PORT",
            description = "Serve Prometheus metrics at http://HOST:PORT/metrics, to whoever can reach it.")
    private @Nullable String metrics;

    @Mixin
    private AddressOptions address = new AddressOptions();

    @Mixin
    private TransportOptions transport = new TransportOptions();

    @Mixin
    private TraceOptions trace = new TraceOptions();

    @Override
    protected int run() throws IOException {
        Optional<Config> config = configFile == null ? Optional.of(fromFlags()) : fromFile(configFile);
        if (config.isEmpty()) {
            return ExitStatus.USAGE;
        }
        config.get()
                .namespaces()
                .filter(namespace -> namespace.storage().isPath())
                .forEach(namespace -> trace.requireApartFrom(
                        namespace.path(), namespace.fromCommandLine() ? "a backend" : namespace.name()));
        serve(config.get());
        System.getLogger(ServeCommand.class.getName()).log(Level.INFO, "stopped");
        return ExitStatus.OK;
    }

    private void serve(Config config) throws IOException {
        Target.Builder builder = Target.builder();
        trace.applyTo(builder);
        console.stop().intercept();
        CompletableFuture<Daemon> started = new CompletableFuture<>();
        // Installing the signal handlers is slow, so it runs while the target starts.
        CompletableFuture<Void> handlersInstalled = CompletableFuture.runAsync(
                () -> console.stop().handleSignals(() -> started.join().reload()),
                Platform.system().blocking());
        try (Daemon daemon = Daemon.start(config, overridden(config.settings()), builder, console.environment())) {
            started.complete(daemon);
            handlersInstalled.join();
            // Even if no listener has its address yet, or systemd would kill a target that is only waiting.
            daemon.notifySystemd("READY=1");
            if (awaitListener(daemon)) {
                printReady(daemon, config);
            }
            console.stop().await();
            daemon.notifySystemd("STOPPING=1");
        }
    }

    private Config.Settings overridden(Config.Settings settings) {
        return new Config.Settings(
                Optional.ofNullable(reactors).or(() -> cpus == null ? settings.reactors() : Optional.empty()),
                Optional.ofNullable(cpus).map(CpuList::parse).or(settings::cpus),
                settings.maxQueues(),
                settings.maxTransferBytes(),
                transport.config().or(settings.transport()),
                Optional.ofNullable(stateDirectory).or(settings::stateDirectory),
                Optional.ofNullable(controlSocket).or(settings::control),
                Optional.ofNullable(metrics).or(settings::metrics));
    }

    /** Returns false if the command is told to stop first. */
    private boolean awaitListener(Daemon daemon) throws IOException {
        while (!daemon.isListening()) {
            if (console.stop().await(POLL_PERIOD)) {
                return false;
            }
        }
        return true;
    }

    private void printReady(Daemon daemon, Config config) throws IOException {
        List<URI> devices = shortest(daemon.target().devices());
        if (!json) {
            console.out()
                    .println("ready"
                            + devices.stream().map(device -> " " + device).collect(Collectors.joining()));
            return;
        }
        Optional<Named> named = configFile == null
                ? Optional.of(new Named(config.subsystems().getFirst().nqn()))
                : Optional.empty();
        Json.print(new Ready(true, named, daemon.target().listeners(), devices, daemon.controlSocket()), console.out());
    }

    /** The ready line has an NQN only if the flags describe the one subsystem. */
    private record Ready(
            boolean ready,
            @Json.Inline Optional<Named> named,
            List<URI> listeners,
            List<URI> devices,
            Optional<Path> control)
            implements Json.Document {}

    private record Named(String nqn) {}

    /** Leaves the nsid out where a subsystem has one namespace. */
    private static List<URI> shortest(List<URI> devices) {
        Map<URI, Long> counts =
                devices.stream().collect(Collectors.groupingBy(ServeCommand::subsystemOf, Collectors.counting()));
        return devices.stream()
                .map(device -> counts.getOrDefault(subsystemOf(device), 0L) == 1 ? subsystemOf(device) : device)
                .toList();
    }

    private static URI subsystemOf(URI device) {
        NvmeUri uri = NvmeUri.of(device);
        return new NvmeUri(uri.endpoint(), uri.nqn(), 0).toUri();
    }

    /** Prints the file's problems. The result is empty if one of them is an error. */
    private Optional<Config> fromFile(Path file) {
        for (ArgSpec given :
                Objects.requireNonNull(spec).commandLine().getParseResult().matchedArgs()) {
            String name = given instanceof OptionSpec option ? option.longestName() : given.paramLabel();
            if (!BESIDE_CONFIG.contains(name)) {
                throw new IllegalArgumentException(name + " does not go with --config: put it in the file");
            }
        }
        return ConfigCommand.report(ConfigFile.read(file), console);
    }

    /** Checks every flag before any storage is opened, so that a mistake creates no file. */
    private Config fromFlags() throws IOException {
        SubsystemConfig subsystem = subsystem();
        subsystem.builder(); // The builders check each value.
        List<URI> addresses =
                new ArrayList<>(listen.stream().map(Addresses::parse).toList());
        if (address.given()) {
            addresses.add(address.uri(null, 0));
        }
        if (addresses.isEmpty()) {
            addresses.add(new NvmeUri(ListenerSpec.DEFAULT_ENDPOINT, null, 0).toUri());
        }
        transport.requireUsedBy(addresses);
        List<ListenerConfig> listeners = new ArrayList<>();
        for (URI uri : addresses) {
            Listener.builder(uri);
            requireAccessRule(uri);
            listeners.add(transport.listener(uri, mayComeLate(uri)));
            listeners.getLast().builder();
        }
        return new Config(
                Config.Settings.DEFAULTS, listeners, List.of(subsystem), Map.of(), Optional.empty(), Map.of());
    }

    /** Only a missing IP address is waited for. On a command line, any other failure to listen is likely a mistake. */
    private static boolean mayComeLate(URI listener) {
        Endpoint endpoint = NvmeUri.of(listener).endpoint();
        return IpAddresses.isMissing(endpoint.host())
                && (endpoint.transport() == TransportType.TCP
                        || !RdmaSysfs.SYSTEM.devices().isEmpty());
    }

    private void requireAccessRule(URI listener) throws IOException {
        if (!anyHost
                && allowedHosts.isEmpty()
                && !Platform.system()
                        .resolve(NvmeUri.of(listener).endpoint().host())
                        .isLoopbackAddress()) {
            throw new IllegalArgumentException("other machines can reach " + listener
                    + ": say who may use it, with --allow-host NQN or --allow-any-host");
        }
    }

    private SubsystemConfig subsystem() throws IOException {
        String name = nqn != null ? nqn : defaultNqn();
        List<NamespaceConfig> namespaces = storage.namespaces(name);
        if (anyHost && !allowedHosts.isEmpty()) {
            throw new IllegalArgumentException("--allow-host and --allow-any-host contradict each other: choose one");
        }
        Map<String, Optional<HostKeys>> hosts = new LinkedHashMap<>();
        allowedHosts.forEach(host -> hosts.put(host, Optional.empty()));
        String ids = Objects.requireNonNullElse(controllerIds, "1-" + ConnectData.MAX_CONTROLLER_ID);
        Matcher range = Pattern.compile("(\\d{1,9})-(\\d{1,9})").matcher(ids);
        if (!range.matches()) {
            throw new IllegalArgumentException("--cntlid-range takes MIN-MAX, such as 1-999, not " + Text.quote(ids));
        }
        return new SubsystemConfig(
                name,
                anyHost,
                hosts.isEmpty() ? Optional.empty() : Optional.of(hosts),
                Optional.empty(),
                Optional.empty(),
                Optional.empty(),
                Integer.parseInt(range.group(1)),
                Integer.parseInt(range.group(2)),
                Optional.empty(),
                namespaces);
    }

    /** Asks the kernel, since {@code InetAddress.getLocalHost} would wait for DNS, and fail without an answer. */
    private static String defaultNqn() throws IOException {
        try {
            return Nqn.DEFAULT_PREFIX
                    + Files.readString(Path.of("/proc/sys/kernel/hostname")).strip();
        } catch (IOException e) {
            throw new IOException("cannot read this machine's name (" + Failures.describe(e) + "): give --nqn", e);
        }
    }
}
