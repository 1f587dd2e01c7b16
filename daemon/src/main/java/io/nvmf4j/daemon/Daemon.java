package io.nvmf4j.daemon;

import io.nvmf4j.daemon.config.Config;
import io.nvmf4j.daemon.config.MetricsAddress;
import io.nvmf4j.daemon.control.ControlHandler;
import io.nvmf4j.daemon.control.ControlPaths;
import io.nvmf4j.daemon.control.ControlServer;
import io.nvmf4j.daemon.control.MetricsServer;
import io.nvmf4j.daemon.reload.Reconciler;
import io.nvmf4j.daemon.reload.Reloader;
import io.nvmf4j.daemon.status.StatusCollector;
import io.nvmf4j.daemon.storage.ServedPaths;
import io.nvmf4j.daemon.storage.StateDirectory;
import io.nvmf4j.daemon.storage.StorageOpener;
import io.nvmf4j.daemon.text.Failures;
import io.nvmf4j.target.Target;
import java.io.Closeable;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** A running target with its control socket and its metrics endpoint. The main thread starts and closes it. */
public final class Daemon implements Closeable {
    private static final System.Logger LOG = System.getLogger(Daemon.class.getName());

    private final Reconciler reconciler;
    private final Reloader reloader;
    private final @Nullable ControlServer control;
    private final String notifySocket;
    private @Nullable Closeable metrics;

    private Daemon(Reconciler reconciler, @Nullable ControlServer control, Map<String, String> environment) {
        this.reconciler = reconciler;
        this.reloader = new Reloader(reconciler);
        this.control = control;
        this.notifySocket = environment.getOrDefault("NOTIFY_SOCKET", "");
    }

    /**
     * Starts to serve. The control socket is bound before any storage is opened, and answers once the target runs.
     *
     * @param settings those of the configuration, with what the command line overrides
     * @param builder for what no configuration holds, such as a trace
     * @param environment the process's variables, which give the default directories
     * @throws IllegalArgumentException if a setting cannot work
     */
    public static Daemon start(
            Config config, Config.Settings settings, Target.Builder builder, Map<String, String> environment)
            throws IOException {
        settings.reactors().ifPresent(builder::reactors);
        settings.cpus().ifPresent(cpus -> builder.cpus(cpus.toString()));
        settings.maxQueues().ifPresent(builder::maxQueues);
        settings.maxTransferBytes().ifPresent(builder::maxTransferBytes);
        settings.transport().applyTo(builder);
        Optional<MetricsAddress> metricsAddress = settings.metrics().map(MetricsAddress::parse);
        Optional<Path> stateDirectory = StateDirectory.choose(settings.stateDirectory(), environment);
        stateDirectory.ifPresent(builder::stateDirectory);
        new ServedPaths(stateDirectory).migrate(config.namespaces().toList());
        ControlServer control = bindControl(settings.control(), environment);
        Daemon daemon = null;
        try {
            daemon = new Daemon(
                    Reconciler.start(config, builder, new StorageOpener(stateDirectory)), control, environment);
            daemon.startEndpoints(metricsAddress);
            return daemon;
        } catch (IOException | RuntimeException e) {
            try (Closeable _ = daemon != null ? daemon : control) {
                throw e;
            }
        }
    }

    /** A socket that was asked for must work. The target can serve without the default one, so that failure only warns. */
    private static @Nullable ControlServer bindControl(Optional<Path> asked, Map<String, String> environment)
            throws IOException {
        if (asked.isPresent()) {
            return ControlServer.bind(asked.get());
        }
        try {
            return ControlServer.bind(ControlPaths.choose(environment));
        } catch (IOException e) {
            LOG.log(Level.WARNING, "status and reload will not work without --control: " + Failures.describe(e));
            return null;
        }
    }

    private void startEndpoints(Optional<MetricsAddress> metricsAddress) throws IOException {
        StatusCollector status = new StatusCollector(reconciler, reloader);
        if (metricsAddress.isPresent()) {
            metrics = MetricsServer.start(metricsAddress.get(), status::totals);
        }
        if (control != null) {
            control.start(new ControlHandler(status, reloader));
        }
    }

    public Target target() {
        return reconciler.target();
    }

    public Optional<Path> controlSocket() {
        return Optional.ofNullable(control).map(ControlServer::path);
    }

    /** Whether hosts can connect. It is false while every listener waits for its address. */
    public boolean isListening() throws IOException {
        return !target().devices().isEmpty()
                || target().status().listeners().stream()
                        .anyMatch(listener -> listener.problem().isEmpty());
    }

    /** Does what {@code nvmf4j reload} does, and logs the result. Any thread may call it. */
    public void reload() {
        reloader.reload(false);
    }

    /** Sends an sd_notify message such as {@code READY=1}, if systemd runs this process. */
    public void notifySystemd(String state) {
        Systemd.announce(notifySocket, state);
    }

    /** Closes the metrics endpoint, then the target, then the control socket. */
    @Override
    public void close() throws IOException {
        try (control;
                reconciler) {
            if (metrics != null) {
                metrics.close();
            }
        }
    }
}
