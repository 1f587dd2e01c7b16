package io.nvmf4j.core.transport;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * The connections of one controller, and the memory that its target may reach. Methods are called on the control
 * reactor, and their futures complete there, failing with an {@link java.io.IOException} that names the stage, the
 * cause and the remedy.
 */
public interface HostSession {
    /**
     * Opens a transport connection; the Connect command is the caller's to send. The admin queue comes first. The future
     * ends within the timeout, and does not wait for the owner, which may be a user's thread that is busy elsewhere: the
     * queue attaches itself to the owner through its mailbox and calls {@code onOpened} there.
     */
    CompletableFuture<Void> connect(QueueSettings settings, Reactor owner, HostQueue.Handler handler);

    /** Lets commands on every queue of this session carry data in the region. Only after the admin queue is connected. */
    CompletableFuture<Void> register(Region region);

    /** No command with data in the region may be outstanding. */
    CompletableFuture<Void> unregister(Region region);

    /**
     * Fails pending connects, cuts every connection without the help of its owner, and revokes all registrations. When the
     * future completes, the peer can reach no memory, and the control reactor is no longer needed. Queues that are still
     * open report onDisconnected and onDrained at their owners' next turns, touch no region before that, and must still be
     * destroyed. It fails only if the device would not let go; the regions must then never be reused or freed.
     */
    CompletableFuture<Void> close();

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
            boolean dataDigest) {}

    /**
     * What one queue is like.
     *
     * @param entries SQSIZE + 1; the queue has one slot fewer
     * @param controllerId from the admin queue's Connect; 0xFFFF for the admin queue itself
     * @param inCapsuleBytes the in-capsule data that the target takes on an I/O queue; on the admin queue, and for Fabrics
     *     commands, the transport follows its own rule
     */
    record QueueSettings(int queueId, int entries, int controllerId, int inCapsuleBytes, Duration timeout) {}
}
