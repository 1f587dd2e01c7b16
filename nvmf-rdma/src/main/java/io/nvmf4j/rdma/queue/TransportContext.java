package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.concurrent.Step;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.core.transport.RdmaSettings;
import io.nvmf4j.rdma.verbs.RdmaDevice;
import io.nvmf4j.rdma.verbs.Verbs;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** What all connections of one listener or session share. Thread-safe. */
public final class TransportContext {
    final OpenDevices devices;

    private final Verbs verbs;
    private final Platform platform;
    private final Reactor control;
    private final RdmaSettings settings;

    /** The device of the latest queue pair. All of a session's are on one device. */
    volatile @Nullable String deviceName;

    private volatile boolean stopped;

    public TransportContext(
            Verbs verbs, Platform platform, Reactor control, RdmaSettings settings, OpenDevices devices) {
        this.verbs = verbs;
        this.platform = platform;
        this.control = control;
        this.settings = settings;
        this.devices = devices;
    }

    public Verbs verbs() {
        return verbs;
    }

    public Platform platform() {
        return platform;
    }

    public Reactor control() {
        return control;
    }

    public RdmaSettings settings() {
        return settings;
    }

    /** For a session's own steps, which count among the commands of its device. */
    public SerialExecutor newSteps() {
        return newSteps(() -> deviceName);
    }

    /** For steps that count among the commands of the named device. While the name is null, nothing bounds them. */
    public SerialExecutor newSteps(Supplier<@Nullable String> device) {
        return new SerialExecutor(platform.blocking(), () -> {
            String name = device.get();
            return name == null ? null : devices.commands(name, platform.blocking());
        });
    }

    /**
     * Passes the handler the device's events, other than those of single queue pairs. Run the returned step, which may
     * block, before closing the id that keeps the device open.
     */
    public Step subscribe(RdmaDevice device, AsyncEventDispatcher.Handler handler) {
        Step unsubscribe = devices.retain(device).events.subscribe(this, null, handler);
        return () -> {
            unsubscribe.run();
            devices.release(device);
        };
    }

    boolean isStopped() {
        return stopped;
    }

    /** After this, the control reactor may stop although connections are left. Called on that reactor. */
    void stop() {
        stopped = true;
        devices.all().forEach(shared -> shared.events.stopWatching(this));
    }
}
