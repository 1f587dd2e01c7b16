package io.nvmf4j.daemon.reload;

import io.nvmf4j.core.diagnosis.Diagnosis;
import io.nvmf4j.core.machine.IwarpPorts;
import io.nvmf4j.core.machine.RdmaSysfs;
import io.nvmf4j.daemon.config.ConfigDiff;
import io.nvmf4j.daemon.config.IpAddresses;
import io.nvmf4j.daemon.config.ListenerConfig;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.NvmeUri;
import io.nvmf4j.proto.fabrics.TransportType;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.nio.channels.ServerSocketChannel;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Finds the changes to listeners that cannot be made. The target would find that out too, but only after it had made other
 * changes, such as removing the listener that a new one replaces.
 */
final class ListenerCheck {
    private ListenerCheck() {}

    /** A sentence for each setting that differs, and that a listener gets only when it is created. */
    static List<String> fixedSettings(List<ListenerConfig> before, List<ListenerConfig> desired) {
        Map<URI, ListenerConfig> existing = new HashMap<>();
        before.forEach(listener -> existing.put(listener.address(), listener));
        return desired.stream()
                .flatMap(listener ->
                        ConfigDiff.between(existing.getOrDefault(listener.address(), listener), listener).stream()
                                .map(change -> "listener " + listener.address() + " cannot change " + change
                                        + " while it listens: restart, or reload without the listener first"))
                .toList();
    }

    /** Binds each new TCP address for a moment, and returns a sentence for each that fails. */
    static List<String> takenPorts(List<ListenerConfig> desired, List<URI> listening) {
        List<Endpoint> ours =
                listening.stream().map(uri -> NvmeUri.of(uri).endpoint()).toList();
        List<String> problems = new ArrayList<>(iwarpClashes(desired));
        for (ListenerConfig listener : desired) {
            Endpoint endpoint = listener.endpoint();
            if (endpoint.transport() == TransportType.TCP
                    && endpoint.port() != 0
                    && ours.stream().noneMatch(own -> holdsPortOf(own, endpoint))
                    && IpAddresses.isLocal(endpoint.host())) {
                try (ServerSocketChannel trial = ServerSocketChannel.open()) {
                    trial.bind(new InetSocketAddress(InetAddress.ofLiteral(endpoint.host()), endpoint.port()));
                } catch (IOException e) {
                    problems.add("cannot listen on " + endpoint + " (" + e.getMessage()
                            + "): free the port, or choose another");
                }
            }
        }
        return problems;
    }

    private static List<String> iwarpClashes(List<ListenerConfig> desired) {
        try {
            return new IwarpPorts(RdmaSysfs.SYSTEM)
                            .checkListeners(desired.stream()
                                    .map(ListenerConfig::endpoint)
                                    .toList())
                            .stream()
                            .map(Diagnosis::message)
                            .toList();
        } catch (IOException e) {
            return List.of("cannot list this machine's addresses: " + e.getMessage());
        }
    }

    /** Whether one of our own listeners has this port, which is no error. An iWARP listener holds its TCP port too. */
    private static boolean holdsPortOf(Endpoint ours, Endpoint wanted) {
        return ours.port() == wanted.port()
                && overlap(ours.host(), wanted.host())
                && (ours.transport() == TransportType.TCP
                        || RdmaSysfs.SYSTEM.ports().stream()
                                .anyMatch(port -> port.kind().equals("iWARP")));
    }

    private static boolean overlap(String one, String other) {
        try {
            InetAddress first = InetAddress.ofLiteral(one);
            InetAddress second = InetAddress.ofLiteral(other);
            return first.equals(second) || first.isAnyLocalAddress() || second.isAnyLocalAddress();
        } catch (IllegalArgumentException e) {
            return true; // A name may stand for any address.
        }
    }
}
