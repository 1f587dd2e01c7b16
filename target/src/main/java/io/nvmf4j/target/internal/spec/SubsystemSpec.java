package io.nvmf4j.target.internal.spec;

import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/** The configuration of a subsystem. Its namespaces are sorted by nsid, and its credentials are keyed by host NQN. */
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
    /** It does not follow the release, so that an upgrade changes nothing that a host has seen. */
    public static final String DEFAULT_FIRMWARE = "1";

    /** Who may connect. */
    public enum Access {
        /** Any host, through listeners on loopback alone. */
        LOOPBACK,
        LISTED_HOSTS,
        ANY_HOST
    }

    public SubsystemSpec withNamespaces(List<NamespaceSpec> others) {
        return new SubsystemSpec(
                nqn,
                others,
                access,
                hosts,
                minControllerId,
                maxControllerId,
                serial,
                model,
                firmware,
                maxIoQueues,
                credentials);
    }

    /** Gives each namespace without a configured nsid the one that its backend has now, or else a free one. */
    public SubsystemSpec keepingNsids(List<NamespaceSpec> served) {
        Map<String, Integer> servedAs = new HashMap<>();
        served.forEach(old -> servedAs.put(old.backend().identity(), old.nsid()));
        TreeMap<Integer, NamespaceSpec> byNsid = new TreeMap<>();
        IdentityHashMap<NamespaceSpec, Integer> placed = new IdentityHashMap<>();
        for (NamespaceSpec given : namespaces) {
            if (!given.defaults().contains(NamespaceSpec.Default.NSID)) {
                byNsid.put(given.nsid(), given);
                placed.put(given, given.nsid());
            }
        }
        for (NamespaceSpec wanted : namespaces) {
            Integer kept = servedAs.get(wanted.backend().identity());
            if (kept != null
                    && !placed.containsKey(wanted)
                    && byNsid.putIfAbsent(kept, wanted.withNsid(kept)) == null) {
                placed.put(wanted, kept);
            }
        }
        int highest = 0;
        for (NamespaceSpec wanted : namespaces) {
            int id = placed.getOrDefault(wanted, highest % TargetLimits.MAX_NSID + 1);
            if (!placed.containsKey(wanted)) {
                while (byNsid.containsKey(id)) {
                    id = id % TargetLimits.MAX_NSID + 1;
                }
                byNsid.put(id, wanted.withNsid(id));
            }
            highest = Math.max(highest, id);
        }
        return withNamespaces(List.copyOf(byNsid.values()));
    }

    public boolean allows(String hostNqn, boolean onLoopback) {
        return switch (access) {
            case LOOPBACK -> onLoopback;
            case LISTED_HOSTS -> hosts.contains(hostNqn);
            case ANY_HOST -> true;
        };
    }
}
