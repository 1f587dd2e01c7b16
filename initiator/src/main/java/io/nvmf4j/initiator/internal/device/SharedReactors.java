package io.nvmf4j.initiator.internal.device;

import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.Platform;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** The control reactor and the few I/O reactors that all devices of a runtime share. The control reactor owns it. */
final class SharedReactors {
    final Reactor control;

    private final Platform platform;
    private final InitiatorRuntime.Tuning tuning;
    private final List<IoReactor> ioReactors = new ArrayList<>();
    private int next;

    SharedReactors(Platform platform, InitiatorRuntime.Tuning tuning) throws IOException {
        this.platform = platform;
        this.tuning = tuning;
        this.control = platform.startControlReactor("nvmf4j-host-control");
    }

    /** Gives each I/O reactor in turn, and starts it when it is first needed. */
    IoReactor nextIoReactor() throws IOException {
        if (next == ioReactors.size()) {
            ioReactors.add(IoReactor.start(platform, "nvmf4j-host-io-" + (next + 1), tuning.lendsReactors()));
        }
        IoReactor chosen = ioReactors.get(next);
        next = (next + 1) % tuning.maxIoReactors();
        return chosen;
    }

    /** Any thread may call it. */
    void stop() {
        control.execute(() -> ioReactors.forEach(IoReactor::stop));
        control.stop();
    }
}
