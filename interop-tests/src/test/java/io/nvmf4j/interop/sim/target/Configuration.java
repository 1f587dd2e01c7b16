package io.nvmf4j.interop.sim.target;

import io.nvmf4j.interop.sim.storage.BlockValues;
import io.nvmf4j.interop.sim.storage.BulkBackend;
import io.nvmf4j.interop.sim.storage.Disk;
import io.nvmf4j.interop.sim.storage.DiskBackend;
import io.nvmf4j.interop.sim.storage.Disks;
import io.nvmf4j.proto.admin.NamespaceIds;
import io.nvmf4j.proto.chap.DhGroup;
import io.nvmf4j.proto.chap.Hash;
import io.nvmf4j.proto.chap.Secret;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.target.internal.spec.Credentials;
import io.nvmf4j.target.internal.spec.ListenerSpec;
import io.nvmf4j.target.internal.spec.NamespacePolicy;
import io.nvmf4j.target.internal.spec.NamespaceSpec;
import io.nvmf4j.target.internal.spec.SubsystemSpec;
import io.nvmf4j.target.internal.spec.TargetLimits;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.UUID;
import java.util.function.Function;

/** What the operator wants served. A start or a reload applies it. */
public final class Configuration {
    public static final String KEY = "DHHC-1:01:fvE091cndsOmf0aywDNoe2JjM8qjVoealEsrkvdDjJbnSJKS:";
    public static final int BULK_NSID = 9;

    private static final Credentials CREDENTIALS =
            new Credentials(Secret.parse("a key", KEY), null, Hash.SHA256, DhGroup.NULL);

    public final List<Endpoint> paths;
    public final Disks disks;
    public final List<SimNamespace> namespaces = new ArrayList<>();

    final List<String> subsystems = new ArrayList<>();
    final Set<String> removedSubsystems = new HashSet<>();
    final Set<Endpoint> removedListeners = new HashSet<>();
    final Map<Endpoint, Map<Integer, Integer>> anaStates = new HashMap<>();
    final Set<String> allowedHosts = new TreeSet<>();

    /** The hosts that have the key, and those of them that must use it. */
    final List<String> keyHolders = new ArrayList<>();

    final Set<String> authenticatingHosts = new TreeSet<>();

    private final List<String> hosts = new ArrayList<>();
    private final Map<String, Integer> denials = new HashMap<>();
    private final Map<String, NamespaceSpec> bulk = new HashMap<>();

    public Configuration(List<Endpoint> paths, Disks disks) {
        this.paths = paths;
        this.disks = disks;
    }

    public static String subsystemNqn(int number) {
        return "nqn.2026-12.org.example:sim" + number;
    }

    public SimNamespace addNamespace(String nqn, boolean enabled) {
        addSubsystem(nqn);
        int nsid = 1 + namespacesOf(nqn).size();
        namespaces.add(new SimNamespace(nqn, nsid, disks.add(BlockValues.COUNT), enabled));
        return namespaces.getLast();
    }

    /** Adds a large disk. No reload and no restart may follow. */
    public void addBulk(String nqn, BulkBackend backend) {
        addSubsystem(nqn);
        NamespaceIds ids = new NamespaceIds(new UUID(3, backend.number), null, 0);
        NamespacePolicy policy = new NamespacePolicy(backend.supportsReservations(), 0, 0);
        bulk.put(nqn, new NamespaceSpec(BULK_NSID, backend, ids, 1, policy, backend.identity(), Set.of()));
    }

    /** Allows a host on every subsystem, and returns its NQN. */
    public String addHost(int number, boolean hasKey) {
        String nqn = "nqn.2026-12.org.example:host" + number;
        hosts.add(nqn);
        allowedHosts.add(nqn);
        if (hasKey) {
            keyHolders.add(nqn);
        }
        return nqn;
    }

    public List<SimNamespace> namespacesOf(String nqn) {
        return namespaces.stream()
                .filter(namespace -> namespace.nqn.equals(nqn))
                .toList();
    }

    /** Counts the changes that have taken this namespace from this host, even for a moment. */
    public int evictions(SimNamespace namespace, String hostNqn) {
        return namespace.losses + denials.getOrDefault(hostNqn, 0);
    }

    public boolean offers(SimNamespace namespace, String hostNqn) {
        return namespace.enabled
                && !namespace.disk.isDeleted()
                && !removedSubsystems.contains(namespace.nqn)
                && allowedHosts.contains(hostNqn);
    }

    List<String> hosts() {
        return hosts;
    }

    void useNewDisk(SimNamespace namespace) {
        namespace.use(disks.add(namespace.disk.blockCount()));
    }

    void deny(String hostNqn) {
        allowedHosts.remove(hostNqn);
        denials.merge(hostNqn, 1, Integer::sum);
    }

    /** Null if it is removed. */
    ListenerSpec listener(Endpoint path) {
        Map<Integer, Integer> states = new TreeMap<>(anaStates.getOrDefault(path, Map.of()));
        return removedListeners.contains(path)
                ? null
                : new ListenerSpec(path, ListenerSpec.ANY_ID, null, states, List.of(), -1, null, true);
    }

    /** Null if it is removed. It leaves out the disks for which the function has no backend. */
    SubsystemSpec subsystem(String nqn, Function<Disk, DiskBackend> backends) {
        if (removedSubsystems.contains(nqn)) {
            return null;
        }
        List<NamespaceSpec> specs = new ArrayList<>();
        for (SimNamespace namespace : namespacesOf(nqn)) {
            int generation = namespace.disk.generation();
            DiskBackend backend = namespace.enabled ? backends.apply(namespace.disk) : null;
            namespace.losses += namespace.disk.generation() - generation;
            if (backend != null) {
                var ids = new NamespaceIds(namespace.disk.uuid, null, 0);
                specs.add(new NamespaceSpec(
                        namespace.nsid,
                        backend,
                        ids,
                        namespace.anaGroup,
                        namespace.policy,
                        backend.identity(),
                        Set.of()));
            }
        }
        if (bulk.containsKey(nqn)) {
            specs.add(bulk.get(nqn));
        }
        Map<String, Credentials> credentials = new TreeMap<>();
        authenticatingHosts.stream().filter(allowedHosts::contains).forEach(host -> credentials.put(host, CREDENTIALS));
        return new SubsystemSpec(
                nqn,
                specs,
                SubsystemSpec.Access.LISTED_HOSTS,
                new TreeSet<>(allowedHosts),
                1,
                1000,
                "serial" + subsystems.indexOf(nqn),
                "simulated",
                SubsystemSpec.DEFAULT_FIRMWARE,
                TargetLimits.MAX_IO_QUEUES_PER_CONTROLLER,
                credentials);
    }

    private void addSubsystem(String nqn) {
        if (!subsystems.contains(nqn)) {
            subsystems.add(nqn);
        }
    }
}
