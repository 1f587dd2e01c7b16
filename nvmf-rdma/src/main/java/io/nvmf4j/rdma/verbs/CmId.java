package io.nvmf4j.rdma.verbs;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** An {@code rdma_cm_id}: a listener, or one end of a reliable connection. One thread at a time calls it. */
public interface CmId {
    /** Binds and listens. A listener on an IPv6 address accepts only IPv6. */
    void listen(InetSocketAddress address) throws IOException;

    /** Binds to any free port of a local address, which chooses the device that has the address now. */
    void bind(InetAddress address) throws IOException;

    /** Call it before resolving or listening. A listener's connections inherit it. */
    void typeOfService(int value) throws IOException;

    /**
     * Has the device retransmit after 4.096 µs times two to this power. Call it before the queue pair is created. A
     * listener's connections do not inherit it, and iWARP has none.
     */
    void ackTimeout(int exponent) throws IOException;

    void resolveAddress(@Nullable InetAddress source, InetSocketAddress target, int timeoutMillis) throws IOException;

    void resolveRoute(int timeoutMillis) throws IOException;

    /** It does not block. */
    InetSocketAddress localAddress();

    /** It does not block. */
    InetSocketAddress remoteAddress();

    /** Known once the address is resolved or a request has arrived. The device stays open while any id on it is. */
    RdmaDevice device() throws IOException;

    /** The name of its device, or null while it has none. Any thread may call it, at any time. It does not block. */
    @Nullable
    String deviceName();

    /** The number of the device's port that it uses, or 0 if that is not known yet. It does not block. */
    int port();

    /** The sysfs directory of its device's verbs node, or null if it has no device. */
    default @Nullable Path verbsNode() {
        return null;
    }

    /** With a shared receive queue, the sizes of the queue pair's own are ignored. */
    RcQueuePair createQueuePair(
            ProtectionDomain domain,
            CompletionQueue completions,
            @Nullable SharedReceiveQueue receives,
            RcQueuePair.Sizes sizes)
            throws IOException;

    /** Requests a connection. The peer may have this many RDMA READs outstanding, and this side issues none. */
    void connect(byte[] privateData, int responderResources) throws IOException;

    /** Accepts a connection. This side may have this many RDMA READs outstanding, and the peer none. */
    void accept(byte[] privateData, int initiatorDepth) throws IOException;

    /** Does nothing if the peer has already left. */
    void reject(byte[] privateData);

    /** Tells the connection manager that a message arrived, in case the last packet of the handshake was lost. */
    void notifyEstablished();

    /** Disconnects. It does nothing if there is no connection. */
    void disconnect();

    void close();
}
