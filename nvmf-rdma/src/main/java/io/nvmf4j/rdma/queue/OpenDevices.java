package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.log.QuietLog;
import io.nvmf4j.rdma.verbs.RdmaDevice;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executor;

/** What all listeners and sessions of a transport share on each device. Thread-safe, and no method blocks. */
public final class OpenDevices {
    /** It lasts as long as a listener or a connection uses it. */
    static final class Shared {
        final CompletionQueuePool completionQueues;
        final AsyncEventDispatcher events;
        private int users;

        private Shared(RdmaDevice device, QuietLog log) {
            completionQueues = new CompletionQueuePool(device);
            events = new AsyncEventDispatcher(device, log);
        }
    }

    private final QuietLog log = QuietLog.about("RDMA", System.getLogger(OpenDevices.class.getPackageName()));
    private final Map<RdmaDevice, Shared> open = new HashMap<>();

    /** By name, because querying a device is already one of its commands. */
    private final Map<String, DeviceCommands> commands = new HashMap<>();

    synchronized DeviceCommands commands(String deviceName, Executor blocking) {
        return commands.computeIfAbsent(deviceName, _ -> new DeviceCommands(blocking));
    }

    synchronized Shared retain(RdmaDevice device) {
        Shared shared = open.computeIfAbsent(device, _ -> new Shared(device, log));
        shared.users++;
        return shared;
    }

    synchronized void release(RdmaDevice device) {
        open.computeIfPresent(device, (_, shared) -> --shared.users == 0 ? null : shared);
    }

    synchronized List<Shared> all() {
        return List.copyOf(open.values());
    }
}
