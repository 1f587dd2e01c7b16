package io.nvmf4j.initiator;

import io.nvmf4j.initiator.internal.model.DiscoveryLogEntry;
import java.net.URI;
import java.util.Optional;

/** An entry of a discovery log. Immutable. Its strings come from the target, so escape them before showing them. */
public sealed interface DiscoveryEntry permits DiscoveryLogEntry {
    /** {@code rdma}, {@code tcp}, {@code fc}, {@code loop}, or the number of any other. */
    String transport();

    /** {@code ipv4}, {@code ipv6}, {@code ib}, {@code fc}, or the number of any other. */
    String addressFamily();

    Kind kind();

    int portId();

    String address();

    /** For RDMA and TCP, the port. */
    String service();

    String nqn();

    /** The address to open, or empty if nvmf4j cannot use it. The discovery service's host replaces a wildcard. */
    Optional<URI> uri();

    /** What an entry points at. */
    enum Kind {
        SUBSYSTEM,
        REFERRAL,
        CURRENT_DISCOVERY,
        UNKNOWN
    }
}
