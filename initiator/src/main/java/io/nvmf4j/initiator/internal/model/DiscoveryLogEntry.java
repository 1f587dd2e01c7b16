package io.nvmf4j.initiator.internal.model;

import io.nvmf4j.initiator.DiscoveryEntry;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.fabrics.DiscoveryLog;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.Nqn;
import io.nvmf4j.proto.fabrics.NvmeUri;
import io.nvmf4j.proto.fabrics.TransportType;
import java.net.URI;
import java.util.Optional;

/** An entry of a discovery log page, which may hold anything, and the discovery service that listed it. */
public record DiscoveryLogEntry(DiscoveryLog.Entry entry, Endpoint listedBy) implements DiscoveryEntry {
    @Override
    public String transport() {
        return switch (entry.transportCode()) {
            case 2 -> "fc";
            case 254 -> "loop";
            default ->
                TransportType.ofCode(entry.transportCode())
                        .map(TransportType::label)
                        .orElse(Integer.toString(entry.transportCode()));
        };
    }

    @Override
    public String addressFamily() {
        return switch (entry.addressFamily()) {
            case DiscoveryLog.Entry.IPV4 -> "ipv4";
            case DiscoveryLog.Entry.IPV6 -> "ipv6";
            case 3 -> "ib";
            case 4 -> "fc";
            default -> Integer.toString(entry.addressFamily());
        };
    }

    @Override
    public DiscoveryEntry.Kind kind() {
        return switch (entry.subtype()) {
            case DiscoveryLog.Entry.NVM_SUBSYSTEM -> DiscoveryEntry.Kind.SUBSYSTEM;
            case DiscoveryLog.Entry.REFERRAL -> DiscoveryEntry.Kind.REFERRAL;
            case DiscoveryLog.Entry.THIS_DISCOVERY_SERVICE -> DiscoveryEntry.Kind.CURRENT_DISCOVERY;
            default -> DiscoveryEntry.Kind.UNKNOWN;
        };
    }

    @Override
    public int portId() {
        return entry.portId();
    }

    @Override
    public String address() {
        return entry.address().strip();
    }

    @Override
    public String service() {
        return entry.service().strip();
    }

    @Override
    public String nqn() {
        return entry.nqn();
    }

    @Override
    public Optional<URI> uri() {
        String host = address().matches("0\\.0\\.0\\.0|[0:]*") ? listedBy.host() : address();
        if (!service().matches("\\d{1,5}") || !host.matches("[\\w.:%-]+") || !Nqn.isValid(nqn())) {
            return Optional.empty();
        }
        String name = nqn().equals(Nqn.DISCOVERY) ? null : nqn();
        try {
            return TransportType.ofCode(entry.transportCode())
                    .map(type -> new NvmeUri(new Endpoint(type, host, Integer.parseInt(service())), name, 0))
                    .map(address -> NvmeUri.parse(address.toString()).toUri());
        } catch (IllegalArgumentException e) {
            return Optional.empty();
        }
    }

    @Override
    public String toString() {
        return uri().map(URI::toString).orElseGet(() -> Text.printable(nqn() + " on " + transport() + " " + address()));
    }
}
