package io.nvmf4j.core.transport;

import io.nvmf4j.core.machine.RdmaDeviceInfo;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.proto.TransportType;
import java.io.IOException;
import java.net.BindException;
import java.net.InetSocketAddress;
import java.util.List;

/**
 * A fabric, for both ends. It moves a command and its data, and owns SGLs, keys, digests and credits. It is found as a
 * service, so making one loads no native library. Thread-safe.
 */
public interface Transport {
    TransportType type();

    /** Whether regions are pinned, and so count against the locked-memory budget. */
    boolean pinsMemory();

    /** What one queue at a target pins, besides the pool. 0 unless the transport pins memory. */
    long pinnedBytesPerTargetQueue(int entries, int inCapsuleBytes);

    /** The most that one queue at a target takes outside the heap, pinned or not, besides the pool. */
    default long nativeBytesPerTargetQueue(int entries, int inCapsuleBytes) {
        return pinnedBytesPerTargetQueue(entries, inCapsuleBytes);
    }

    /** The devices that it can open, if it uses any. It may block, and fails if its libraries are missing. */
    default List<RdmaDeviceInfo> adapters() throws IOException {
        return List.of();
    }

    /**
     * Binds and listens. It may block, so it is called off the reactors, and it never waits for one.
     *
     * @param control where connection events are handled and the acceptor is called
     */
    TransportListener listen(Platform platform, Reactor control, InetSocketAddress address, Acceptor acceptor)
            throws IOException;

    /** A port that is taken or forbidden gives a {@link BindException}, which tells it from an address that is late. */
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
