package io.nvmf4j.core.transport;

import io.nvmf4j.core.machine.RdmaDeviceInfo;
import io.nvmf4j.core.machine.RdmaSysfs;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.proto.fabrics.TransportType;
import java.io.IOException;
import java.net.BindException;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * An NVMe transport, for both the host and the target. It moves commands and their data, and handles SGLs, memory keys,
 * digests and flow control. It is found as a service, so its constructor must load no native library. Thread-safe.
 */
public interface Transport {
    TransportType type();

    /** Whether regions are pinned, and so count against the locked-memory budget. */
    boolean pinsMemory();

    /** What a target's queues would cost on one of the {@link #adapters}, or with null where no device is known. */
    TargetCosts targetCosts(@Nullable RdmaDeviceInfo device, RdmaSettings settings, LockedMemory budget);

    /** The most that one host queue takes of this budget, on any device and on a reactor that has no other queue. */
    long pinnedBytesPerHostQueue(int entries, LockedMemory budget);

    /** The RDMA devices that the transport can open. It may block, and fails if the libraries are missing. */
    default List<RdmaDeviceInfo> adapters() throws IOException {
        return List.of();
    }

    /** The sysfs that describes the transport's RDMA devices, if it has real ones. */
    default Optional<RdmaSysfs> sysfs() {
        return Optional.empty();
    }

    /**
     * Binds and listens. It may block, so it is called off the reactors, and it never waits for one.
     *
     * @param control where connection events are handled and the acceptor is called
     */
    TransportListener listen(Platform platform, Reactor control, TransportListener.Settings settings, Acceptor acceptor)
            throws IOException;

    /**
     * Returns a {@link BindException} if the port is in use or forbidden. The target uses that to tell such a port from
     * an address that may yet appear.
     */
    static IOException listenFailure(String message, int errno, Exception cause) {
        IOException failure = errno == Errno.EADDRINUSE || errno == Errno.EACCES
                ? new BindException(message)
                : new IOException(message);
        failure.initCause(cause);
        return failure;
    }

    /**
     * Prepares the connections of one controller. It does not block or touch the network.
     *
     * @param control where connection events are handled, and the session's methods are called
     */
    HostSession openSession(Platform platform, Reactor control, HostSession.Settings settings);
}
