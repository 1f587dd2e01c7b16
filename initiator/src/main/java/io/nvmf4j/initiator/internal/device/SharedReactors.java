package io.nvmf4j.initiator.internal.device;

import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.Platform;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;

/** The control reactor and the few workers that all devices of a host share. The control reactor owns it. */
public final class SharedReactors {
    public final Platform platform;
    public final InitiatorRuntime.Tuning tuning;
    public final Reactor control;

    private final List<IoReactor> ioReactors;
    private final AtomicLong assigned;

    SharedReactors(Platform platform, InitiatorRuntime.Tuning tuning) throws IOException {
        this.platform = platform;
        this.tuning = tuning;
        this.control = platform.startControlReactor("nvmf4j-host-control");
        this.ioReactors = new ArrayList<>();
        this.assigned = new AtomicLong();
    }

    /** The same threads, for a device that sees the platform through its trace. */
    SharedReactors(SharedReactors shared, Platform platform) {
        this.platform = platform;
        this.tuning = shared.tuning;
        this.control = shared.control;
        this.ioReactors = shared.ioReactors;
        this.assigned = shared.assigned;
    }

    /** Each worker in turn, started when it is first needed. */
    public IoReactor nextIoReactor() throws IOException {
        int index = (int) (assigned.get() % tuning.maxIoReactors());
        if (index == ioReactors.size()) {
            ioReactors.add(IoReactor.start(platform, "nvmf4j-host-io-" + (index + 1), tuning.lendsReactors()));
        }
        assigned.incrementAndGet();
        return ioReactors.get(index);
    }

    /** May be called on any thread. */
    void stop() {
        control.execute(() -> ioReactors.forEach(IoReactor::stop));
        control.stop();
    }
}
