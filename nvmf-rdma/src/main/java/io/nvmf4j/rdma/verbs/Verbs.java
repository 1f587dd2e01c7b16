package io.nvmf4j.rdma.verbs;

import io.nvmf4j.core.machine.RdmaDeviceInfo;
import io.nvmf4j.core.machine.RdmaSysfs;
import java.io.IOException;
import java.util.List;
import java.util.Optional;

/**
 * The entry point of an RDMA stack, real or simulated. Any call in this package may block unless it says otherwise.
 * Each object is closed once, after everything that was created from it.
 */
@FunctionalInterface
public interface Verbs {
    EventChannel openChannel() throws IOException;

    /** The sysfs that describes these devices, for explaining failures. A simulated stack has none. */
    default Optional<RdmaSysfs> sysfs() {
        return Optional.empty();
    }

    /** Opens and closes each device. One that cannot be opened is left out. */
    default List<RdmaDeviceInfo> describeDevices() throws IOException {
        return List.of();
    }
}
