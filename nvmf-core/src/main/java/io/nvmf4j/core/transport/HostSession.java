package io.nvmf4j.core.transport;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * The transport connections of one association, and the host memory that the target may access. Methods are called on
 * the control reactor, and their futures complete there. A failure is an {@link java.io.IOException} that names the
 * stage, the cause and the remedy.
 */
public interface HostSession {
    /**
     * Opens a transport connection, on which the caller then sends the Connect command. The admin queue comes first.
     * The timeout is that of a {@link io.nvmf4j.core.reactor.Deadline}, so the future always completes. It does not wait for the owner, which may be a user's thread that is
     * busy elsewhere. The queue attaches itself through the owner's mailbox, and calls {@code onOpened} there.
     */
    CompletableFuture<Void> connect(QueueSettings settings, Reactor owner, HostQueue.Handler handler);

    /** Lets every queue of this session transfer data in the region. The admin queue must be connected. */
    CompletableFuture<Void> register(Region region);

    /** Like {@link #register}, for data that commands only send. The target cannot change the region. */
    CompletableFuture<Void> registerReadOnly(Region region);

    /** No command with data in the region may be outstanding. */
    CompletableFuture<Void> unregister(Region region);

    /** Sets who is told when the admin queue's port goes down or comes back. Only RDMA knows that. */
    void watchPort(PortListener listener);

    /**
     * Fails pending connects, aborts every connection without involving its owner, and revokes all registrations. When
     * the future completes, the target can access no host memory, and the control reactor is no longer needed. Queues
     * that are still open call onDisconnected and onDrained in their owners' next turns. They access no region before
     * that, and must still be destroyed. The future fails only if the device could not release its resources. The
     * regions must then never be reused or freed.
     */
    CompletableFuture<Void> close();

    /** Called on the control reactor. The session's connections survive if the port comes back soon enough. */
    interface PortListener {
        void onPortChanged(boolean up, String reason);
    }

    /** The port that carries the admin queue, once that is connected. Empty if the transport is not RDMA. */
    default Optional<RdmaPort> rdmaPort() {
        return Optional.empty();
    }

    /** A port of an RDMA device of this machine. */
    record RdmaPort(String device, int number) {}

    /**
     * How to reach the target.
     *
     * @param source the local address to use, or null for the route's
     * @param typeOfService the IP type of service, or -1 for the default
     */
    record Settings(
            InetSocketAddress target,
            @Nullable InetAddress source,
            int typeOfService,
            boolean headerDigest,
            boolean dataDigest,
            RdmaSettings rdma) {}

    /**
     * The parameters of one queue.
     *
     * @param entries SQSIZE + 1; the queue has one slot fewer
     * @param controllerId from the admin queue's Connect; 0xFFFF for the admin queue itself
     * @param inCapsuleBytes how much in-capsule data the target accepts on an I/O queue; the transport has its own rule
     *     for the admin queue and for Fabrics commands
     */
    record QueueSettings(int queueId, int entries, int controllerId, int inCapsuleBytes, Duration timeout) {}
}
