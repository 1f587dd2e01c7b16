package io.nvmf4j.cli;

import io.nvmf4j.proto.NvmeUri;
import io.nvmf4j.target.Target;
import java.io.Closeable;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Runs a target with its control socket, metrics and signals until it is told to stop. The main thread owns it. */
final class Service {
    private static final System.Logger LOG = System.getLogger(Service.class.getName());
    private static final Duration POLL_PERIOD = Duration.ofMillis(200);

    interface Starter {
        Served start() throws IOException;
    }

    private final Console console;
    private final @Nullable Path controlSocket;
    private final @Nullable MetricsAddress metrics;
    private final boolean json;

    Service(Console console, @Nullable Path controlSocket, @Nullable MetricsAddress metrics, boolean json) {
        this.console = console;
        this.controlSocket = controlSocket;
        this.metrics = metrics;
        this.json = json;
    }

    int run(Starter starter) throws IOException {
        console.stop().intercept();
        CompletableFuture<Operator> started = new CompletableFuture<>();
        // Beside the start, which it would lengthen.
        CompletableFuture<Void> hearing = CompletableFuture.runAsync(
                () -> console.stop().handleSignals(() -> started.join().reload(false)), Background.THREADS);
        try (ControlServer control = bindControl();
                Served served = starter.start()) {
            Operator operator = new Operator(served);
            try (Closeable _ = metrics == null ? null : MetricsServer.start(metrics, operator::overview)) {
                if (control != null) {
                    control.start(operator);
                }
                started.complete(operator);
                hearing.join();
                // Even with no address yet, or systemd would kill a target that is only waiting.
                Systemd.announce(console, "READY=1");
                if (awaitListener(served.target())) {
                    printReady(served, Optional.ofNullable(control).map(ControlServer::path));
                }
                console.stop().await();
                Systemd.announce(console, "STOPPING=1");
            }
        }
        LOG.log(Level.INFO, "stopped");
        return Main.OK;
    }

    /** A socket that was asked for must work. Without a default one the target still serves, so that only warns. */
    private @Nullable ControlServer bindControl() throws IOException {
        if (controlSocket != null) {
            return ControlServer.bind(controlSocket);
        }
        try {
            return ControlServer.bind(ControlPaths.choose(console));
        } catch (IOException e) {
            LOG.log(Level.WARNING, "status and reload will not work without --control: " + Failures.describe(e));
            return null;
        }
    }

    /** False if it is told to stop first. */
    private boolean awaitListener(Target target) throws IOException {
        while (target.devices().isEmpty()
                && target.status().listeners().stream()
                        .allMatch(one -> one.problem().isPresent())) {
            if (console.stop().await(POLL_PERIOD)) {
                return false;
            }
        }
        return true;
    }

    private void printReady(Served served, Optional<Path> control) throws IOException {
        List<URI> devices = shortest(served.target().devices());
        if (!json) {
            Stream<String> words =
                    Stream.concat(Stream.of("ready"), devices.stream().map(URI::toString));
            console.out().println(String.join(" ", words.toList()));
            return;
        }
        Json line = new Json().put("ready", true);
        if (served instanceof FixedTarget fixed) {
            line.put("nqn", fixed.subsystem().nqn());
        }
        line.put("listeners", served.target().listeners())
                .put("devices", devices)
                .put("control", control.map(Path::toString))
                .print(console.out());
    }

    /** Leaves the nsid out where a subsystem has one namespace. */
    private static List<URI> shortest(List<URI> devices) {
        Map<NvmeUri, Long> counts =
                devices.stream().collect(Collectors.groupingBy(Service::subsystemOf, Collectors.counting()));
        return devices.stream()
                .map(device -> counts.getOrDefault(subsystemOf(device), 0L) == 1
                        ? subsystemOf(device).toUri()
                        : device)
                .toList();
    }

    private static NvmeUri subsystemOf(URI device) {
        NvmeUri uri = NvmeUri.of(device);
        return new NvmeUri(uri.endpoint(), uri.nqn(), 0);
    }
}
