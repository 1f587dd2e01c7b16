package io.nvmf4j.core.transport;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import java.net.InetSocketAddress;

/** The target, as a listener sees it. Called on the control reactor. */
public interface Acceptor {
    /** Decides on a connection. After {@link Admitted}, the handler gets exactly one of onOpened and onOpenFailed. */
    Decision admit(Request request);

    /** Reports a connection that ended before {@link #admit}, such as one with a broken or overdue handshake. */
    void onRejected(InetSocketAddress remote, String reason);

    /** The listener is of no more use, as when its device is removed. The target closes it and tries again. */
    void onListenerLost(String reason);

    /**
     * A host's wish for a queue. RDMA knows it from the private data. TCP reads it from the first capsule, which it
     * then delivers like any other; if that is no Connect, it asks for an admin queue.
     *
     * @param local the address that the host reached, never a wildcard
     * @param entries SQSIZE + 1
     */
    record Request(InetSocketAddress local, InetSocketAddress remote, int queueId, int entries) {}

    sealed interface Decision {}

    /**
     * Opens the queue.
     *
     * @param owner the reactor that owns the queue and calls the handler from now on
     * @param pool the only region, besides the queue's own in-capsule buffers, that the slots' data will lie in; it is the
     *     same for all queues of a reactor, and outlives the listener
     * @param entries how many commands the queue must take at once; less than the request's only if the target is going
     *     to refuse its Connect
     * @param inCapsuleBytes the in-capsule data that the target advertises, in whole pages; NVMe/TCP takes 8 KiB for
     *     admin and Fabrics commands regardless
     */
    record Admitted(Reactor owner, Region pool, int entries, int inCapsuleBytes, TargetQueue.Handler handler)
            implements Decision {}

    /** Turns the connection down for lack of resources. */
    record Refused(String reason) implements Decision {}
}
