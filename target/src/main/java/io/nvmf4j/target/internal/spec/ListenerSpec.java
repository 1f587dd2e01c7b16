package io.nvmf4j.target.internal.spec;

import io.nvmf4j.proto.fabrics.DiscoveryLog;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.TransportType;
import java.net.Inet4Address;
import java.net.InetAddress;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The configuration of a listener.
 *
 * @param subsystems the NQNs that it offers, or null for all
 * @param anaStates by ANA group; groups that are not listed are optimized
 * @param typeOfService the IP type of service, or -1 for the default
 * @param ackTimeout for RDMA; null for the kernel's choice
 * @param waits whether a failure to listen is retried instead of reported
 */
public record ListenerSpec(
        Endpoint endpoint,
        int portId,
        @Nullable Set<String> subsystems,
        Map<Integer, Integer> anaStates,
        List<DiscoveryLog.Entry> referrals,
        int typeOfService,
        @Nullable Duration ackTimeout,
        boolean waits) {
    public static final int ANY_ID = -1;

    /** Where a target listens unless it is told otherwise. */
    public static final Endpoint DEFAULT_ENDPOINT = new Endpoint(TransportType.TCP, "127.0.0.1", Endpoint.DEFAULT_PORT);

    public static ListenerSpec of(Endpoint endpoint) {
        return new ListenerSpec(endpoint, ANY_ID, null, Map.of(), List.of(), -1, null, false);
    }

    /** The discovery log entry for an endpoint that hosts reach at that address. */
    public static DiscoveryLog.Entry discoveryEntry(
            Endpoint endpoint, InetAddress at, int subtype, int portId, String nqn) {
        return new DiscoveryLog.Entry(
                endpoint.transport().code(),
                at instanceof Inet4Address ? DiscoveryLog.Entry.IPV4 : DiscoveryLog.Entry.IPV6,
                subtype,
                portId,
                Endpoint.hostOf(at), // Without the IPv6 zone, which names the target's interface and not the host's.
                Integer.toString(endpoint.port()),
                nqn);
    }

    public boolean offers(String nqn) {
        return subsystems == null || subsystems.contains(nqn);
    }
}
