package io.nvmf4j.rdma.verbs;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** A listener or one end of a reliable connection. One thread at a time calls it. */
public interface CmId {
    /** Binds and listens. An IPv6 address takes IPv6 alone. */
    void listen(InetSocketAddress address) throws IOException;

    /** Call it before resolving. */
    void typeOfService(int value) throws IOException;

    void resolveAddress(@Nullable InetAddress source, InetSocketAddress target, int timeoutMillis) throws IOException;

    void resolveRoute(int timeoutMillis) throws IOException;

    /** It does not block. */
    InetSocketAddress localAddress();

    /** It does not block. */
    InetSocketAddress remoteAddress();

    /** Known once the address is resolved or a request has come. It stays usable while some id on it is open. */
    RdmaDevice device() throws IOException;

    /** The sysfs directory of its device's verbs node, or null if it has no device. */
    default @Nullable Path verbsNode() {
        return null;
    }

    RcQueuePair createQueuePair(ProtectionDomain domain, CompletionQueue completions, RcQueuePair.Sizes sizes)
            throws IOException;

    /** Asks for a connection on which the peer may have this many RDMA READs in flight, and this side none. */
    void connect(byte[] privateData, int responderResources) throws IOException;

    /** Accepts a connection on which this side may have this many RDMA READs in flight, and the peer none. */
    void accept(byte[] privateData, int initiatorDepth) throws IOException;

    /** Does nothing if the peer has already left. */
    void reject(byte[] privateData);

    /** Tells the connection manager that a message arrived, in case the last packet of the handshake was lost. */
    void notifyEstablished();

    /** Tells the peer, if there is still one. */
    void disconnect();

    void close();
}
