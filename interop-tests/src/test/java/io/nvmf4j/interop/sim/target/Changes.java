package io.nvmf4j.interop.sim.target;

import io.nvmf4j.interop.sim.storage.Disk;
import io.nvmf4j.interop.sim.world.World;
import io.nvmf4j.proto.AnaLog;
import io.nvmf4j.proto.Endpoint;
import io.nvmf4j.target.internal.spec.NamespacePolicy;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

/**
 * What an operator does to a target under load. The world's thread owns it. Whatever a change takes away comes back after
 * the given time, and each future ends when that is in force too.
 */
public final class Changes {
    private final World world;
    private final Operator operator;
    private final Configuration configuration;

    public Changes(World world, Operator operator) {
        this.world = world;
        this.operator = operator;
        this.configuration = operator.configuration;
    }

    /** With any other volume: of another subsystem too, and one that is not enabled. */
    public CompletableFuture<Void> exchange(Volume one) {
        Volume other = world.pick(
                configuration.volumes.stream().filter(each -> each != one).toList());
        return operator.change("exchanges " + one + " and " + other, () -> {
            Disk first = one.disk;
            one.use(other.disk);
            other.use(first);
        });
    }

    public CompletableFuture<Void> replaceBackend(Volume volume) {
        return operator.change("gives " + volume + " another disk", () -> configuration.useNewDisk(volume));
    }

    public CompletableFuture<Void> addNamespace() {
        Volume spare = configuration.volumes.getLast();
        return operator.change("adds " + spare, () -> spare.enabled = true);
    }

    public CompletableFuture<Void> removeNamespace(Volume volume, long nanos) {
        return during(nanos, "removes " + volume, volume::disable, () -> {
            if (world.oneIn(3)) {
                configuration.useNewDisk(volume);
            }
            volume.enabled = true;
        });
    }

    public CompletableFuture<Void> removeSubsystem(String nqn, long nanos) {
        return during(
                nanos,
                "removes " + nqn,
                () -> {
                    configuration.removedSubsystems.add(nqn);
                    configuration.volumesOf(nqn).forEach(volume -> volume.losses++);
                },
                () -> configuration.removedSubsystems.remove(nqn));
    }

    public CompletableFuture<Void> grow(Volume volume) {
        return operator.change("grows " + volume, () -> volume.disk.grow());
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

    public CompletableFuture<Void> changeAnaState(Endpoint path, Volume volume, long nanos) {
        int state = world.pick(AnaLog.NON_OPTIMIZED, AnaLog.INACCESSIBLE, AnaLog.CHANGING, AnaLog.PERSISTENT_LOSS);
        int group = volume.anaGroup;
        Map<Integer, Integer> states = configuration.anaStates.computeIfAbsent(path, _ -> new HashMap<>());
        return during(
                nanos,
                "puts ANA group " + group + " of " + path + " in state " + state,
                () -> states.put(group, state),
                () -> states.remove(group));
    }

    public CompletableFuture<Void> changeAnaGroup(Volume volume) {
        return operator.change(
                "moves " + volume + " to the other ANA group", () -> volume.anaGroup = 3 - volume.anaGroup);
    }

    /** The limits are high enough for every call to end within the shortest command timeout. */
    public CompletableFuture<Void> limitRate(Volume volume, long nanos) {
        var limits = new NamespacePolicy(false, world.pick(0, 500, 5000), world.pick(0, 4 << 20));
        return during(
                nanos,
                "limits " + volume + " to " + limits,
                () -> volume.policy = limits,
                () -> volume.policy = new NamespacePolicy(false, 0, 0));
    }

    /** Changes the storage while no daemon runs. */
    public CompletableFuture<Void> changeStorageAtRest(Volume volume) {
        return switch (world.random.nextInt(3)) {
            case 0 -> exchange(volume);
            case 1 -> replaceBackend(volume);
            default -> operator.change("moves " + volume + " to a copy of its storage", () -> volume.disk.moveToCopy());
        };
    }

    private CompletableFuture<Void> during(long nanos, String what, Runnable edit, Runnable undo) {
        return operator.change(what, edit)
                .thenCompose(_ -> world.delay(nanos))
                .thenCompose(_ -> operator.change("no longer " + what, undo));
    }
}
