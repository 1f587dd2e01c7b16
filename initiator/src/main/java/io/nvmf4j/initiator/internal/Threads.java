package io.nvmf4j.initiator.internal;

import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.Platform;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** The control reactor and the few workers that all devices of a host share. The control reactor owns it. */
final class Threads {
    final Platform platform;
    final Host.Tuning tuning;
    final Reactor control;

    private final List<Worker> workers = new ArrayList<>();
    private long assigned;

    Threads(Platform platform, Host.Tuning tuning) throws IOException {
        this.platform = platform;
        this.tuning = tuning;
        this.control = platform.startControlReactor("nvmf4j-host-control");
    }

    /** Each worker in turn, started when it is first needed. */
    Worker nextWorker() throws IOException {
        int index = (int) (assigned % tuning.maxWorkers());
        if (index == workers.size()) {
            workers.add(Worker.start(platform, "nvmf4j-host-io-" + (index + 1), tuning.callersDrive()));
        }
        assigned++;
        return workers.get(index);
    }

    /** May be called on any thread. */
    void stop() {
        control.execute(() -> workers.forEach(Worker::stop));
        control.stop();
    }
}
