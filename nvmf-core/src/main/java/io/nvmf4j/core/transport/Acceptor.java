package io.nvmf4j.core.transport;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/** The target's callbacks for a listener. They are called on the control reactor. */
public interface Acceptor {
    /** Decides on a connection. After {@link Admitted}, the handler gets exactly one of onOpened and onOpenFailed. */
    Decision admit(Request request);

    /** Reports a connection that ended before {@link #admit}, such as one with a broken or overdue handshake. */
    void onRejected(InetSocketAddress remote, String reason);

    /** The device had no more of something that this admitted request needed. Its handler then gets onOpenFailed. */
    default void onDeviceFull(Request request) {}

    /** The listener has failed, as when its device is removed. The target closes it and listens again. */
    void onListenerLost(String reason);

    /**
     * A host's request for a queue. RDMA reads it from the private data. TCP reads it from the first capsule, which it
     * then delivers like any other. If that capsule is not a Connect, TCP asks for an admin queue.
     *
     * @param local the address that the host reached, never a wildcard
     * @param entries SQSIZE + 1
     * @param device null on TCP
     */
    record Request(
            InetSocketAddress local,
            InetSocketAddress remote,
            int queueId,
            int entries,
            @Nullable TransportDevice device) {}

    sealed interface Decision {}

    /**
     * Opens the queue.
     *
     * @param owner the reactor that owns the queue and calls the handler from now on
     * @param pool the buffer pool; apart from in-capsule data, all data of the queue's commands is in it. It is the
     *     same for all queues of a reactor, and outlives the listener
     * @param entries how many commands the queue must hold; fewer than requested only if the target will refuse the
     *     Connect
     * @param inCapsuleBytes the in-capsule data that the target advertises, in whole pages; NVMe/TCP takes 8 KiB for
     *     admin and Fabrics commands regardless
     * @param counters the same for all queues of a reactor
     */
    record Admitted(
            Reactor owner,
            Region pool,
            int entries,
            int inCapsuleBytes,
            RdmaCounters counters,
            TargetQueue.Handler handler)
            implements Decision {}

    /** Refuses the connection for lack of resources. */
    record Refused(String reason) implements Decision {}
}
