package io.nvmf4j.rdma.verbs;

import io.nvmf4j.core.machine.Sysfs;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * The way into an RDMA stack: the system's, or a simulated one. Any call in this package may block unless it says
 * otherwise. An object is closed once, after everything that was made from it.
 */
@FunctionalInterface
public interface Verbs {
    /** libibverbs and librdmacm, which load at their first use. */
    static Verbs system() {
        return new NativeVerbs();
    }

    EventChannel openChannel() throws IOException;

    /** The machine whose devices these are, where the reason for a failure can be looked up. */
    default Optional<Sysfs> machine() {
        return Optional.empty();
    }

    /** Opens and closes each device. One that cannot be opened is left out. */
    default List<Description> describeDevices() throws IOException {
        return List.of();
    }

    /** A device's limits, how many of each object it has room for, and the payload of a packet on each port. */
    record Description(
            String name,
            RdmaDevice.Limits limits,
            int queuePairs,
            int completionQueues,
            int regions,
            Map<Integer, Integer> mtuBytes) {}
}
