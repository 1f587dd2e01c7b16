package io.nvmf4j.initiator;

import io.nvmf4j.initiator.internal.device.InitiatorRuntime;
import java.io.IOException;
import java.net.URI;
import java.util.List;

/**
 * Asks a target what it offers. Thread-safe. Each call connects an admin queue, reads, and disconnects, and blocks until
 * then.
 *
 * <p>A malformed address throws an {@link IllegalArgumentException}. A target that cannot be reached, refuses, or does not
 * answer in time gives a {@link ConnectFailedException}, and an interrupt an {@link java.io.InterruptedIOException}.
 */
public final class Discovery {
    private Discovery() {}

    /** The entries of the discovery service at {@code nvme+rdma://HOST[:PORT]}. Referrals are listed, not followed. */
    public static List<DiscoveryEntry> list(URI service) throws IOException {
        return list(service, Options.defaults());
    }

    /** As {@link #list(URI)}, as the host that the options name. A target may show each host other entries. */
    public static List<DiscoveryEntry> list(URI service, Options options) throws IOException {
        return InitiatorRuntime.system().list(service, options);
    }

    /** A controller of the subsystem, with all its namespaces or the one that the address names. */
    public static ControllerInfo describe(URI subsystem) throws IOException {
        return describe(subsystem, Options.defaults());
    }

    /** As {@link #describe(URI)}, as the host that the options name. */
    public static ControllerInfo describe(URI subsystem, Options options) throws IOException {
        return InitiatorRuntime.system().describe(subsystem, options);
    }
}
