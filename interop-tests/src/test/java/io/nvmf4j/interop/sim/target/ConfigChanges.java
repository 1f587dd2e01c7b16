package io.nvmf4j.interop.sim.target;

import io.nvmf4j.interop.sim.storage.Disk;
import io.nvmf4j.interop.sim.world.World;
import io.nvmf4j.proto.admin.AnaLog;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.target.internal.spec.NamespacePolicy;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

/**
 * The configuration changes that an operator makes under load. Whatever a change removes is restored after the given
 * time, and its future completes once that too has been applied.
 */
public final class ConfigChanges {
    private final World world;
    private final Operator operator;
    private final Configuration configuration;

    public ConfigChanges(World world, Operator operator) {
        this.world = world;
        this.operator = operator;
        this.configuration = operator.configuration;
    }

    /** Swaps the disks of this namespace and any other, which may be disabled or in another subsystem. */
    public CompletableFuture<Void> exchange(SimNamespace one) {
        SimNamespace other = world.pick(
                configuration.namespaces.stream().filter(each -> each != one).toList());
        return operator.change("exchanges " + one + " and " + other, () -> {
            Disk first = one.disk;
            one.use(other.disk);
            other.use(first);
        });
    }

    public CompletableFuture<Void> replaceBackend(SimNamespace namespace) {
        return operator.change("gives " + namespace + " another disk", () -> configuration.useNewDisk(namespace));
    }

    public CompletableFuture<Void> addNamespace() {
        SimNamespace spare = configuration.namespaces.getLast();
        return operator.change("adds " + spare, () -> spare.enabled = true);
    }

    public CompletableFuture<Void> removeNamespace(SimNamespace namespace, long nanos) {
        return during(nanos, "removes " + namespace, namespace::disable, () -> {
            if (world.oneIn(3)) {
                configuration.useNewDisk(namespace);
            }
            namespace.enabled = true;
        });
    }

    public CompletableFuture<Void> removeSubsystem(String nqn, long nanos) {
        return during(
                nanos,
                "removes " + nqn,
                () -> {
                    configuration.removedSubsystems.add(nqn);
                    configuration.namespacesOf(nqn).forEach(namespace -> namespace.losses++);
                },
                () -> configuration.removedSubsystems.remove(nqn));
    }

    public CompletableFuture<Void> grow(SimNamespace namespace) {
        return operator.change("grows " + namespace, () -> namespace.disk.grow());
    }

    public CompletableFuture<Void> denyHost(long nanos) {
        String host = world.pick(configuration.hosts());
        return during(
                nanos, "denies " + host, () -> configuration.deny(host), () -> configuration.allowedHosts.add(host));
    }

    public CompletableFuture<Void> requireKey(long nanos) {
        String host = world.pick(configuration.keyHolders);
        return during(
                nanos,
                "has " + host + " authenticate",
                () -> configuration.authenticatingHosts.add(host),
                () -> configuration.authenticatingHosts.remove(host));
    }

    public CompletableFuture<Void> removeListener(Endpoint path, long nanos) {
        return during(
                nanos,
                "removes " + path,
                () -> configuration.removedListeners.add(path),
                () -> configuration.removedListeners.remove(path));
    }

    public CompletableFuture<Void> changeAnaState(Endpoint path, SimNamespace namespace, long nanos) {
        int state = world.pick(AnaLog.NON_OPTIMIZED, AnaLog.INACCESSIBLE, AnaLog.CHANGING, AnaLog.PERSISTENT_LOSS);
        int group = namespace.anaGroup;
        Map<Integer, Integer> states = configuration.anaStates.computeIfAbsent(path, _ -> new HashMap<>());
        return during(
                nanos,
                "puts ANA group " + group + " of " + path + " in state " + state,
                () -> states.put(group, state),
                () -> states.remove(group));
    }

    public CompletableFuture<Void> changeAnaGroup(SimNamespace namespace) {
        return operator.change(
                "moves " + namespace + " to the other ANA group", () -> namespace.anaGroup = 3 - namespace.anaGroup);
    }

    /** The limits are high enough for every call to end within the shortest command timeout. */
    public CompletableFuture<Void> limitRate(SimNamespace namespace, long nanos) {
        var limits = new NamespacePolicy(false, world.pick(0, 500, 5000), world.pick(0, 4 << 20));
        return during(
                nanos,
                "limits " + namespace + " to " + limits,
                () -> namespace.policy = limits,
                () -> namespace.policy = new NamespacePolicy(false, 0, 0));
    }

    /** Changes the storage while no daemon runs. */
    public CompletableFuture<Void> changeStorageWhileStopped(SimNamespace namespace) {
        return switch (world.random.nextInt(3)) {
            case 0 -> exchange(namespace);
            case 1 -> replaceBackend(namespace);
            default ->
                operator.change("moves " + namespace + " to a copy of its storage", () -> namespace.disk.moveToCopy());
        };
    }

    private CompletableFuture<Void> during(long nanos, String what, Runnable edit, Runnable undo) {
        return operator.change(what, edit)
                .thenCompose(_ -> world.delay(nanos))
                .thenCompose(_ -> operator.change("no longer " + what, undo));
    }
}
