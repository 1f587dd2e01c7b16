package io.nvmf4j.core.transport;

import java.net.InetSocketAddress;
import java.util.concurrent.CompletableFuture;

/** An address on which a target accepts connections. */
public interface TransportListener {
    /** The bound address, with the port that was chosen if 0 was requested. Any thread may call this. */
    InetSocketAddress address();

    /** Refuses new connections from now on. Called on the control reactor. */
    void stopAccepting();

    /**
     * Releases the address and every registration of a pool. Called on the control reactor, once every queue that came
     * through this listener has been destroyed or has failed to open.
     */
    CompletableFuture<Void> close();

    /**
     * How to listen.
     *
     * @param typeOfService the IP type of service of its connections, or -1 for the default
     */
    record Settings(InetSocketAddress address, int typeOfService, RdmaSettings rdma) {
        public static Settings of(InetSocketAddress address) {
            return new Settings(address, -1, RdmaSettings.DEFAULTS);
        }
    }
}
