package io.nvmf4j.initiator;

import io.nvmf4j.initiator.internal.model.DiscoveryLogEntry;
import java.net.URI;
import java.util.Optional;

/** One way to reach a subsystem. Immutable. Its strings are the target's own, so escape them before showing them. */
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

    /** The address to open, unless nvmf4j cannot reach it. A wildcard is replaced by the discovery service's host. */
    Optional<URI> uri();

    /** What an entry points at. */
    enum Kind {
        SUBSYSTEM,
        REFERRAL,
        CURRENT_DISCOVERY,
        UNKNOWN
    }
}
