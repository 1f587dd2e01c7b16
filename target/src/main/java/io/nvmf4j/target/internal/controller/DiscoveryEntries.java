package io.nvmf4j.target.internal.controller;

import io.nvmf4j.proto.fabrics.DiscoveryLog.Entry;
import io.nvmf4j.proto.fabrics.Nqn;
import java.net.Inet4Address;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Lists the entries of one host's discovery log: this discovery service, each subsystem that allows the host on each
 * listener that it can address, the listeners of other targets that share those subsystems, and referrals.
 */
final class DiscoveryEntries {
    private DiscoveryEntries() {}

    static List<Entry> entriesFor(Controller controller, Registry registry) {
        InetAddress reached = controller.adminQueue.origin.local().getAddress();
        List<Entry> entries = new ArrayList<>();
        entries.add(controller.listener.discoveryEntry(reached, Entry.THIS_DISCOVERY_SERVICE, Nqn.DISCOVERY));
        List<TargetListener> ownFirst = Stream.concat(Stream.of(controller.listener), registry.listeners().stream())
                .distinct()
                .filter(TargetListener::isListening)
                .toList();
        for (TargetListener listener : ownFirst) {
            addressOf(listener, reached)
                    .ifPresent(address -> subsystemsFor(controller.hostNqn, listener, registry)
                            .map(subsystem -> listener.discoveryEntry(
                                    address,
                                    Entry.NVM_SUBSYSTEM,
                                    subsystem.spec().nqn()))
                            .forEach(entries::add));
        }
        subsystemsFor(controller.hostNqn, controller.listener, registry)
                .flatMap(subsystem -> subsystem.peerPaths.stream())
                .filter(path -> reached.isLoopbackAddress() || !isLoopback(path.address()))
                .forEach(entries::add);
        entries.addAll(controller.listener.spec().referrals());
        return List.copyOf(entries);
    }

    private static Stream<TargetSubsystem> subsystemsFor(String hostNqn, TargetListener listener, Registry registry) {
        return registry.subsystems().values().stream()
                .filter(subsystem -> listener.offers(subsystem.spec().nqn())
                        && subsystem.spec().allows(hostNqn, listener.isLoopback()));
    }

    /**
     * The address to advertise for a listener. A wildcard is replaced by the address that the host reached. A loopback
     * address is left out for a remote host, to which it would mean its own machine.
     */
    private static Optional<InetAddress> addressOf(TargetListener listener, InetAddress reached) {
        InetAddress bound = listener.address();
        if (bound.isAnyLocalAddress()) {
            return (bound instanceof Inet4Address) == (reached instanceof Inet4Address)
                    ? Optional.of(reached)
                    : Optional.empty();
        }
        return bound.isLoopbackAddress() && !reached.isLoopbackAddress() ? Optional.empty() : Optional.of(bound);
    }

    private static boolean isLoopback(String address) {
        try {
            return InetAddress.ofLiteral(address).isLoopbackAddress();
        } catch (IllegalArgumentException notAnAddress) {
            return true;
        }
    }
}
