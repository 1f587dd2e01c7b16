package io.nvmf4j.target.engine;

import java.util.List;
import java.util.Map;
import java.util.Set;

/** A subsystem as it was asked for. Its namespaces ascend by id, and its credentials are by host NQN. */
public record SubsystemSpec(
        String nqn,
        List<NamespaceSpec> namespaces,
        Access access,
        Set<String> hosts,
        int minControllerId,
        int maxControllerId,
        String serial,
        String model,
        String firmware,
        int maxIoQueues,
        Map<String, Credentials> credentials) {
    /** It names a layout, not the release, so that an upgrade changes nothing a host has seen. */
    public static final String DEFAULT_FIRMWARE = "1";

    /** One where no host authenticates. */
    public SubsystemSpec(
            String nqn,
            List<NamespaceSpec> namespaces,
            Access access,
            Set<String> hosts,
            int minControllerId,
            int maxControllerId,
            String serial,
            String model) {
        this(nqn, namespaces, access, hosts, minControllerId, maxControllerId, serial, model, Map.of());
    }

    /** One with the default firmware revision and number of queues. */
    public SubsystemSpec(
            String nqn,
            List<NamespaceSpec> namespaces,
            Access access,
            Set<String> hosts,
            int minControllerId,
            int maxControllerId,
            String serial,
            String model,
            Map<String, Credentials> credentials) {
        this(
                nqn,
                namespaces,
                access,
                hosts,
                minControllerId,
                maxControllerId,
                serial,
                model,
                DEFAULT_FIRMWARE,
                Limits.MAX_IO_QUEUES_PER_CONTROLLER,
                credentials);
    }

    /** Who may connect. */
    public enum Access {
        /** Any host, through listeners on loopback alone. */
        LOOPBACK,
        LISTED_HOSTS,
        ANY_HOST
    }

    boolean allows(String hostNqn, Port port) {
        return switch (access) {
            case LOOPBACK -> port.isLoopback();
            case LISTED_HOSTS -> hosts.contains(hostNqn);
            case ANY_HOST -> true;
        };
    }
}
