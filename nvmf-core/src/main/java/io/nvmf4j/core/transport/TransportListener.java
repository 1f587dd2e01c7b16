package io.nvmf4j.core.transport;

import java.net.InetSocketAddress;
import java.util.concurrent.CompletableFuture;

/** A bound address of a target. */
public interface TransportListener {
    /** With the real port, if 0 was asked for. Any thread may ask. */
    InetSocketAddress address();

    /** Refuses new connections from now on. Called on the control reactor. */
    void stopAccepting();

    /**
     * Releases the address and every registration of a pool. Called on the control reactor, once every queue that came
     * through this listener has been destroyed or has failed to open.
     */
    CompletableFuture<Void> close();
}
