package io.nvmf4j.target;

import io.nvmf4j.core.transport.RdmaSettings;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.fabrics.DiscoveryLog;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.Nqn;
import io.nvmf4j.proto.fabrics.NvmeUri;
import io.nvmf4j.proto.fabrics.TransportType;
import io.nvmf4j.target.internal.spec.ListenerSpec;
import io.nvmf4j.target.internal.spec.TargetLimits;
import java.net.InetAddress;
import java.net.URI;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Describes an address that a target listens on, and what hosts find there. The specification calls it a port. Immutable. */
public final class Listener {
    final ListenerSpec spec;

    private Listener(ListenerSpec spec) {
        this.spec = spec;
    }

    /** Starts a description for {@code nvme+rdma://HOST[:PORT]} or {@code nvme+tcp://HOST[:PORT]}. */
    public static Builder builder(URI address) {
        return new Builder(endpointOf(address, "a listener's"));
    }

    private static Endpoint endpointOf(URI address, String whose) {
        NvmeUri parsed = NvmeUri.of(address);
        if (parsed.nqn() != null || parsed.nsid() != 0) {
            throw new IllegalArgumentException(whose + " address names no subsystem: use " + parsed.endpoint());
        }
        return parsed.endpoint();
    }

    /** Builds a {@link Listener}. A value that cannot work throws {@link IllegalArgumentException}. Not thread-safe. */
    public static final class Builder {
        private final Endpoint endpoint;
        private final Map<Integer, Integer> anaStates = new HashMap<>();
        private final Set<DiscoveryLog.Entry> referrals = new LinkedHashSet<>();
        private @Nullable Set<String> subsystems;
        private int portId = ListenerSpec.ANY_ID;
        private int typeOfService = -1;
        private @Nullable Duration ackTimeout;
        private boolean waits;

        private Builder(Endpoint endpoint) {
            this.endpoint = endpoint;
        }

        /** Offers only the subsystems with these NQNs, which need not exist yet. By default it offers all. */
        public Builder subsystems(Collection<String> nqns) {
            nqns.forEach(Nqn::require);
            subsystems = Set.copyOf(nqns);
            return this;
        }

        /** The id in the discovery log, from 0 to 65535. By default, the lowest from 1 that is free. */
        public Builder portId(int id) {
            portId = TargetLimits.require("the port id", id, 0, 0xFFFF);
            return this;
        }

        /** How well this listener reaches a group of namespaces. A group that is not named is optimized. */
        public Builder anaState(int group, AnaState state) {
            anaStates.put(TargetLimits.require("the ANA group", group, 1, TargetLimits.MAX_ANA_GROUP), state.code);
            return this;
        }

        /** Points hosts that discover here to another discovery service. Its host must be an IP address. */
        public Builder referral(URI address) {
            Endpoint other = endpointOf(address, "a referral's");
            InetAddress host;
            try {
                host = InetAddress.ofLiteral(other.host());
            } catch (IllegalArgumentException e) {
                throw new IllegalArgumentException(
                        "hosts look up no names in a referral: give an IP address for " + Text.quote(other.host()), e);
            }
            referrals.add(ListenerSpec.discoveryEntry(other, host, DiscoveryLog.Entry.REFERRAL, 0, Nqn.DISCOVERY));
            return this;
        }

        /** The IP type of service of its connections, from 0 to 255. The default is the system's. */
        public Builder typeOfService(int value) {
            typeOfService = TargetLimits.require("the type of service", value, 0, 255);
            return this;
        }

        /**
         * For RDMA: how long the device waits for an acknowledgement before it sends a packet again, from 8 µs to a minute.
         * It is rounded up to 4.096 µs times a power of two. By default the kernel chooses.
         */
        public Builder ackTimeout(Duration timeout) {
            if (endpoint.transport() != TransportType.RDMA) {
                throw new IllegalArgumentException(
                        "only an RDMA listener has an acknowledgement timeout: leave it out for " + endpoint);
            }
            ackTimeout = RdmaSettings.requireAckTimeout(timeout);
            return this;
        }

        /**
         * If it cannot listen yet, it tries again every second, and {@link Target#status} says why. Only a port that is
         * taken or forbidden when the target starts is still a failure.
         */
        public Builder waitForAddress() {
            waits = true;
            return this;
        }

        /** Returns the description. */
        public Listener build() {
            return new Listener(new ListenerSpec(
                    endpoint,
                    portId,
                    subsystems,
                    Map.copyOf(anaStates),
                    List.copyOf(referrals),
                    typeOfService,
                    ackTimeout,
                    waits));
        }
    }
}
