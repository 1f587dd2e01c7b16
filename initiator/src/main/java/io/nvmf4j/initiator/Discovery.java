package io.nvmf4j.initiator;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.initiator.internal.device.InitiatorRuntime;
import java.io.IOException;
import java.net.URI;
import java.util.List;

/**
 * Asks a target what it offers. Thread-safe. Each call blocks while it connects an admin queue, reads and disconnects.
 *
 * <p>A malformed address throws an {@link IllegalArgumentException}. A target that cannot be reached, refuses, or does
 * not answer in time causes a {@link ConnectFailedException}. An interrupt causes an {@link
 * java.io.InterruptedIOException}.
 */
public final class Discovery {
    private Discovery() {}

    /** The entries of the discovery service at {@code nvme+rdma://HOST[:PORT]}. Referrals are listed, not followed. */
    public static List<DiscoveryEntry> list(URI service) throws IOException {
        return list(service, Options.defaults());
    }

    /** As {@link #list(URI)}, with the options' host NQN. A target may show different entries to each host. */
    public static List<DiscoveryEntry> list(URI service, Options options) throws IOException {
        return Futures.await(
                InitiatorRuntime.system().listAsync(service, options), "read the discovery log of " + service, _ -> {});
    }

    /** Describes a controller of the subsystem, with all its namespaces or the one that the address names. */
    public static ControllerInfo describe(URI subsystem) throws IOException {
        return describe(subsystem, Options.defaults());
    }

    /** As {@link #describe(URI)}, with the options' host NQN. */
    public static ControllerInfo describe(URI subsystem, Options options) throws IOException {
        return Futures.await(
                InitiatorRuntime.system().describeAsync(subsystem, options), "describe " + subsystem, _ -> {});
    }
}
