package io.nvmf4j.cli;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.cli.config.Config;
import io.nvmf4j.cli.config.ConfigFile;
import io.nvmf4j.core.machine.Sysfs;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.initiator.Addresses;
import io.nvmf4j.proto.Endpoint;
import io.nvmf4j.proto.Nqn;
import io.nvmf4j.proto.NvmeUri;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.TransportType;
import io.nvmf4j.target.Listener;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.ArgSpec;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** Runs a target until a signal stops it. The main thread owns the backends until the target has them. */
@Command(
        name = "serve",
        header = "Serve files, block devices or memory as NVMe disks.",
        description =
                "Serves one subsystem, with a namespace for each BACKEND, or all that --config describes. Once hosts"
                        + " can connect, it prints a line of the word 'ready' and each device's URI. It tells systemd if"
                        + " NOTIFY_SOCKET is set. SIGHUP reloads. SIGTERM and SIGINT disconnect the hosts, flush the storage and"
                        + " exit with status 0.")
final class ServeCommand extends Subcommand {
    private static final Logger LOG = System.getLogger(ServeCommand.class.getName());

    private static final Set<String> BESIDE_CONFIG = Set.of(
            "--config",
            "--control",
            "--state-dir",
            "--metrics",
            "--reactors",
            "--trace",
            "--trace-size",
            "--json",
            "--verbose");

    @Spec
    private @Nullable CommandSpec spec;

    @Option(
            names = {"-c", "--config"},
            order = 0,
            paramLabel = "FILE",
            description =
                    "Serve what this file describes: our TOML, or the config.json of nvmetcli. Beside it,"
                            + " --control, --metrics, --reactors and --state-dir apply, and override the file. So does --trace.")
    private @Nullable Path configFile;

    @Mixin
    private BackendOptions storage = new BackendOptions();

    @Mixin
    private AddressOptions address = new AddressOptions();

    @Option(
            names = "--listen",
            order = 1,
            paramLabel = "URI",
            description = "Listen on nvme+rdma://HOST[:PORT] or nvme+tcp://HOST[:PORT]; repeat it for more listeners."
                    + " Port 0 takes a free port. The default is nvme+tcp://127.0.0.1:4420. Any address but loopback"
                    + " needs --allow-host or --allow-any-host.")
    private List<String> listen = new ArrayList<>();

    @Option(
            names = {"-n", "--nqn"},
            order = 2,
            paramLabel = "NQN",
            description = "The subsystem's name. The default is nqn.2026-12.io.nvmf4j: and this machine's host name.")
    private @Nullable String nqn;

    @Option(
            names = "--allow-host",
            order = 3,
            paramLabel = "NQN",
            description = "Admit the host with this NQN, and no host that is not listed; repeat it for more hosts.")
    private List<String> allowedHosts = new ArrayList<>();

    @Option(
            names = "--allow-any-host",
            order = 4,
            description = "Let every machine that can reach a listener read and write the storage.")
    private boolean anyHost;

    @Option(
            names = "--reactors",
            order = 20,
            paramLabel = "N",
            description = "The number of threads that serve I/O. The default is one for every two processors, up to 4.")
    private @Nullable Integer reactors;

    @Option(
            names = "--cntlid-range",
            order = 21,
            paramLabel = "MIN-MAX",
            description = "The controller ids to hand out. Targets that serve the same subsystem need ranges that do"
                    + " not overlap. The default is 1-65519.")
    private @Nullable String controllerIds;

    @Option(
            names = "--state-dir",
            order = 22,
            paramLabel = "DIR",
            description = "Where to keep what must outlive a restart. The default is the first that is set of"
                    + " $STATE_DIRECTORY, $XDG_STATE_HOME/nvmf4j and ~/.local/state/nvmf4j.")
    private @Nullable Path stateDirectory;

    @Option(
            names = "--control",
            order = 23,
            paramLabel = "SOCKET",
            description =
                    "The Unix socket for status and reload, open to this user and root. The default is PID.sock in"
                            + " $RUNTIME_DIRECTORY; else for root in /run/nvmf4j, and for others in $XDG_RUNTIME_DIR/nvmf4j or"
                            + " /tmp/nvmf4j-UID.")
    private @Nullable Path controlSocket;

    @Option(
            names = "--metrics",
            order = 24,
            paramLabel = "HOST:PORT",
            description = "Serve Prometheus metrics at http://HOST:PORT/metrics, to whoever can reach it.")
    private @Nullable String metrics;

    @Mixin
    private TraceOptions trace = new TraceOptions();

    @Option(names = "--json", order = 900, description = "Print the ready line as a JSON object.")
    private boolean json;

    ServeCommand(Console console) {
        super(console);
    }

    @Override
    int run() throws IOException {
        return configFile == null ? serveArguments() : serveFile(configFile);
    }

    private int serveArguments() throws IOException {
        // Everything is checked before any storage is opened, so that a mistake creates no file.
        storage.check();
        storage.names.forEach(name -> trace.requireApartFrom(Path.of(name), "a backend"));
        Subsystem.Builder subsystem = subsystem();
        Target.Builder builder = Target.builder();
        for (URI uri : listeners()) {
            Listener.Builder listener = Listener.builder(uri);
            requireAccessRule(uri);
            builder.listen((mayComeLate(uri) ? listener.waitForAddress() : listener).build());
        }
        Service service = service(builder);
        StateDirectory.choose(stateDirectory, console, builder);
        return service.run(() -> {
            List<Backend> backends = new ArrayList<>();
            Subsystem served = withNamespaces(subsystem, backends);
            ConcurrentMap<Integer, Backend> byNsid = new ConcurrentSkipListMap<>();
            backends.forEach(backend -> byNsid.put(byNsid.size() + 1, backend));
            return new FixedTarget(builder.subsystem(served).start(), served, storage, byNsid, this::subsystem);
        });
    }

    private int serveFile(Path file) throws IOException {
        for (ArgSpec given :
                Objects.requireNonNull(spec).commandLine().getParseResult().matchedArgs()) {
            String name = given instanceof OptionSpec option ? option.longestName() : given.paramLabel();
            if (!BESIDE_CONFIG.contains(name)) {
                throw new IllegalArgumentException(name + " does not go with --config: put it in the file");
            }
        }
        Config config = ConfigCommand.report(ConfigFile.read(file), console).orElse(null);
        if (config == null) {
            return Main.USAGE;
        }
        config.volumes()
                .filter(volume -> volume.storage().isPath())
                .forEach(volume ->
                        trace.requireApartFrom(Path.of(volume.storage().backend()), volume.name()));
        Config.Settings settings = config.settings();
        reactors = reactors != null ? reactors : settings.reactors().orElse(null);
        stateDirectory = stateDirectory != null
                ? stateDirectory
                : settings.stateDirectory().orElse(null);
        controlSocket =
                controlSocket != null ? controlSocket : settings.control().orElse(null);
        metrics = metrics != null ? metrics : settings.metrics().orElse(null);
        Target.Builder builder = Target.builder();
        settings.maxQueues().ifPresent(builder::maxQueues);
        settings.maxTransferBytes().ifPresent(builder::maxTransferBytes);
        Service service = service(builder);
        Optional<Path> state = StateDirectory.choose(stateDirectory, console, builder);
        new ServedPaths(state).migrate(config.volumes().toList());
        Disk.Opener opener = Disk.opener(state);
        return service.run(() -> ConfiguredTarget.start(file.toAbsolutePath(), config, builder, opener));
    }

    private Service service(Target.Builder builder) {
        if (reactors != null) {
            builder.reactors(reactors);
        }
        trace.applyTo(builder);
        return new Service(console, controlSocket, metrics == null ? null : MetricsAddress.parse(metrics), json);
    }

    /** On a command line, any other failure to listen is more likely a mistake. */
    private static boolean mayComeLate(URI listener) {
        Endpoint endpoint = NvmeUri.of(listener).endpoint();
        return LocalAddresses.lacks(endpoint.host())
                && (endpoint.transport() == TransportType.TCP
                        || !Sysfs.SYSTEM.devices().isEmpty());
    }

    private List<URI> listeners() {
        List<URI> listeners = new ArrayList<>();
        listen.forEach(text -> listeners.add(Addresses.parse(text)));
        if (address.given()) {
            listeners.add(address.uri(null, 0));
        }
        return listeners;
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

    private Subsystem.Builder subsystem() throws IOException {
        if (anyHost && !allowedHosts.isEmpty()) {
            throw new IllegalArgumentException("--allow-host and --allow-any-host contradict each other: choose one");
        }
        nqn = nqn != null ? nqn : defaultNqn();
        Subsystem.Builder subsystem = Subsystem.builder(nqn);
        allowedHosts.forEach(subsystem::allowHost);
        if (anyHost) {
            subsystem.allowAnyHost();
        }
        if (controllerIds != null) {
            Matcher range = Pattern.compile("(\\d{1,9})-(\\d{1,9})").matcher(controllerIds);
            if (!range.matches()) {
                throw new IllegalArgumentException(
                        "--cntlid-range takes MIN-MAX, such as 1-999, not " + Text.quote(controllerIds));
            }
            subsystem.controllerIds(Integer.parseInt(range.group(1)), Integer.parseInt(range.group(2)));
        }
        return subsystem;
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

    private Subsystem withNamespaces(Subsystem.Builder subsystem, List<Backend> opened) throws IOException {
        try {
            for (String name : storage.names) {
                Backend backend = storage.open(name);
                opened.add(backend);
                subsystem.namespace(backend);
                LOG.log(Level.INFO, "namespace " + opened.size() + ": " + backend);
            }
            return subsystem.build();
        } catch (IOException | RuntimeException e) {
            for (Backend backend : opened) {
                try {
                    backend.close();
                } catch (IOException alsoFailed) {
                    e.addSuppressed(alsoFailed);
                }
            }
            throw e;
        }
    }
}
