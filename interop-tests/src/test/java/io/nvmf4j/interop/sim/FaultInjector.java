package io.nvmf4j.interop.sim;

import static io.nvmf4j.interop.sim.world.World.MICROSECOND;
import static io.nvmf4j.interop.sim.world.World.MILLISECOND;
import static io.nvmf4j.interop.sim.world.World.SECOND;

import io.nvmf4j.interop.sim.host.Client;
import io.nvmf4j.interop.sim.host.RogueHost;
import io.nvmf4j.interop.sim.storage.Disk;
import io.nvmf4j.interop.sim.target.ConfigChanges;
import io.nvmf4j.interop.sim.target.Operator;
import io.nvmf4j.interop.sim.target.SimNamespace;
import io.nvmf4j.interop.sim.target.StorageDeletion;
import io.nvmf4j.interop.sim.world.SimProcess;
import io.nvmf4j.interop.sim.world.SimThread;
import io.nvmf4j.interop.sim.world.World;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.TransportType;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Injects faults, and ends them later. docs/testing.md lists the assumptions that they stay within. */
final class FaultInjector {
    private static final int SUCCESSOR_CALLS = 8;

    private final Run run;
    private final World world;
    private final Operator operator;
    private final ActiveFaults active;
    private final NetworkFaults links;
    private final DeviceFaults devices;
    private final ConfigChanges changes;
    private int left;
    private boolean sparesClients;
    private boolean hasRogue;

    FaultInjector(Run run) {
        this.run = run;
        this.world = run.world;
        this.operator = run.operator;
        this.active = new ActiveFaults(world);
        this.links = new NetworkFaults(run, active);
        this.devices = new DeviceFaults(run, active);
        this.changes = new ConfigChanges(world, operator);
    }

    void allow(int count) {
        left = count;
    }

    /** No client is killed from now on. */
    void spareClients() {
        sparesClients = true;
    }

    boolean areOver() {
        return active.areOver();
    }

    /** Called when a call or a connection begins, since a fault in the middle of one finds the most bugs. */
    void maybeStart(int oneIn, long withinNanos) {
        if (left > 0 && world.oneIn(oneIn)) {
            left--;
            injectWithin(world.pick(run.scenario.isGentle() ? Fault.GENTLE : Fault.ANY), withinNanos);
        }
    }

    void injectWithin(Fault fault, long withinNanos) {
        active.until(
                world.delay(world.randomNanos(10 * MICROSECOND, withinNanos)).thenRun(() -> inject(fault)));
    }

    void inject(Fault fault) {
        List<Endpoint> paths = run.scenario.paths().stream()
                .filter(each -> !fault.needsRdma() || each.transport() == TransportType.RDMA)
                .toList();
        if (paths.isEmpty()) {
            return;
        }
        Endpoint path = world.pick(paths);
        Client client = world.pick(run.clients);
        SimNamespace namespace = world.pick(client.namespaces);
        Disk disk = namespace.disk();
        long nanos = world.oneIn(4)
                ? world.randomNanos(100 * MICROSECOND, SECOND)
                : world.randomNanos(200 * MILLISECOND, 15 * SECOND);
        world.note(fault.label() + " (" + path + ", host " + client.profile.number() + ", " + namespace + ", " + disk
                + ", " + nanos / MILLISECOND + " ms)");
        run.env.anaChanged |= fault == Fault.ANA_CHANGE;
        run.env.retriesMayStall |= fault == Fault.PAUSE_ONE_THREAD || fault == Fault.LATE_DMA;
        boolean happened = switch (fault) {
            case CUT_PATH -> links.cut(path, false);
            case CUT_ONE_CONNECTION -> links.cut(path, true);
            case BLACK_HOLE -> active.during(nanos, step -> run.topology.blackHole(path, step > 0));
            case LATE_DELIVERY -> links.deliverLate(path, nanos);
            case LASTING_OUTAGE -> links.blackHoleUntilCallsFail();
            case LATE_DMA -> links.holdQueuePair(nanos);
            case FLIPPED_BIT -> links.flipBit();
            case DEVICE_REMOVAL -> devices.unplug(path, client, nanos, false);
            case FATAL_DEVICE -> devices.unplug(path, client, nanos, true);
            case FATAL_QUEUE -> devices.failQueue(path, client);
            case PORT_DOWN -> devices.takePortDown(path, client, nanos);
            case SLOW_CONTROL_CALLS -> devices.slowControlCalls(path, client, nanos);
            case EMPTY_SHARED_RECEIVE_QUEUE -> devices.emptySharedReceiveQueue(path, nanos);
            case ROGUE_PEER -> startRogue(path, namespace);
            case PAUSE_HOST -> pauseHost(client, nanos);
            case PAUSE_TARGET -> pause(operator.daemon().process, nanos);
            case PAUSE_ONE_THREAD -> pauseThread(client, nanos);
            case SLOW_DISK -> slowDown(disk, nanos);
            case FAILING_DISK -> active.during(nanos / 1000, step -> disk.flaky += step);
            case FULL_DISK -> active.during(nanos / 1000, step -> disk.full += step);
            case FAILED_SYNC -> active.during(nanos / 100, step -> disk.nextSyncFails = step > 0);
            case TRUNCATED_STORAGE -> !run.scenario.foreign() && truncate(disk, nanos);
            case REPLACED_STORAGE, MISSING_STORAGE -> delete(namespace, nanos, fault == Fault.MISSING_STORAGE);
            case ANA_CHANGE -> active.until(changes.changeAnaState(path, namespace, nanos));
            case CLEAN_RESTART, KILL, REBOOT, RESTART_ONTO_OTHER_STORAGE -> restart(fault, namespace, nanos / 2);
            case KILLED_CLIENT -> kill(client, disk);
            case EXCHANGED_NSIDS -> active.until(changes.exchange(namespace));
            case REPLACED_BACKEND -> active.until(changes.replaceBackend(namespace));
            case ADDED_NAMESPACE -> active.until(changes.addNamespace());
            case REMOVED_NAMESPACE -> active.until(changes.removeNamespace(namespace, nanos));
            case REMOVED_SUBSYSTEM -> active.until(changes.removeSubsystem(namespace.nqn, nanos));
            case GROWN_NAMESPACE -> active.until(changes.grow(namespace));
            case DENIED_HOST -> active.until(changes.denyHost(nanos));
            case REQUIRED_KEY -> active.until(changes.requireKey(nanos));
            case REMOVED_LISTENER -> active.until(changes.removeListener(path, nanos));
            case OTHER_ANA_GROUP -> active.until(changes.changeAnaGroup(namespace));
            case RATE_LIMIT -> active.until(changes.limitRate(namespace, nanos));
        };
        if (happened) {
            world.counts.count(fault.label());
            run.maybeChurn();
        }
    }

    private boolean startRogue(Endpoint path, SimNamespace namespace) {
        if (hasRogue || run.rogueNqn == null) {
            return false;
        }
        hasRogue = true;
        return active.until(
                new RogueHost(run.env, run.rogueNqn, path, namespace).run().thenRun(() -> hasRogue = false));
    }

    private boolean pause(SimProcess process, long nanos) {
        return active.during(nanos, step -> process.pauses += step);
    }

    /** A call's deadline is extended by the time for which its own process is paused. */
    private boolean pauseHost(Client client, long nanos) {
        if (run.kernel != null && world.oneIn(3)) {
            return pause(run.kernel.process, nanos);
        }
        client.pausedNanos += nanos;
        return pause(client.process, nanos);
    }

    private boolean pauseThread(Client client, long nanos) {
        boolean atHost = world.oneIn(2) && !client.process.threads.isEmpty();
        SimThread thread = world.pick((atHost ? client.process : operator.daemon().process).threads);
        world.note("paused: " + thread.reactor.name());
        client.pausedNanos += atHost ? nanos : 0;
        return active.during(nanos, step -> thread.pauses += step);
    }

    private boolean slowDown(Disk disk, long nanos) {
        run.env.retriesMayStall = true;
        return active.during(nanos, step -> disk.slow += step);
    }

    /** Often kills the target next, so that only its next run can report the truncation. Not for a foreign target. */
    private boolean truncate(Disk disk, long nanos) {
        disk.truncate();
        if (world.oneIn(2)) {
            injectWithin(Fault.KILL, Math.max(nanos / 100, 20 * MICROSECOND));
        }
        return true;
    }

    private boolean delete(SimNamespace namespace, long nanos, boolean staysAway) {
        if (namespace.disk().isDeleted()) {
            return false;
        }
        // The library cannot tell two disks of one UUID apart on a foreign target.
        StorageDeletion deletion = new StorageDeletion(operator, namespace, !run.scenario.foreign() && world.oneIn(2));
        return active.until(world.delay(nanos / 2).thenCompose(_ -> {
            if (operator.mayRestart() && world.oneIn(3)) {
                deletion.beforeStopping();
                return stop(false).thenCompose(_ -> deletion.serveNewStorage()).thenCompose(_ -> start());
            }
            return staysAway
                    ? deletion.reloadWithout()
                            .thenCompose(_ -> world.delay(nanos / 2))
                            .thenCompose(_ -> deletion.serveNewStorage())
                    : deletion.replace();
        }));
    }

    /** Often slows the disk first, so that it still has the client's writes when the client's successor connects. */
    private boolean kill(Client client, Disk disk) {
        long warningNanos =
                run.scenario.isGentle() || world.oneIn(3) ? 0 : world.randomNanos(100 * MICROSECOND, 2 * MILLISECOND);
        if (!client.isReady() || sparesClients) {
            return false;
        } else if (warningNanos > 0) {
            slowDown(disk, warningNanos);
        }
        return active.until(world.delay(warningNanos).thenCompose(_ -> {
            if (!client.isReady() || sparesClients) {
                return CompletableFuture.completedFuture(null);
            }
            world.note("host " + client.profile.number() + " is killed");
            Client successor = client.kill();
            run.clients.set(run.clients.indexOf(client), successor);
            return successor.open().thenRun(() -> successor.workloads.forEach(each -> each.takeOver(SUCCESSOR_CALLS)));
        }));
    }

    private boolean restart(Fault fault, SimNamespace namespace, long downNanos) {
        if (!operator.mayRestart()) {
            return false;
        }
        if (fault == Fault.REBOOT) {
            run.topology.blackHoleAll(true);
        }
        boolean clean = fault == Fault.CLEAN_RESTART || (fault == Fault.RESTART_ONTO_OTHER_STORAGE && world.oneIn(2));
        return active.until(stop(!clean)
                .thenCompose(_ -> whileDown(fault, namespace, downNanos))
                .thenCompose(_ -> start()));
    }

    private CompletableFuture<Void> stop(boolean kills) {
        CompletableFuture<Void> gone = new CompletableFuture<>();
        if (kills) {
            operator.kill(() -> gone.complete(null));
        } else {
            operator.daemon().stop(() -> gone.complete(null));
        }
        return gone;
    }

    private CompletableFuture<Void> whileDown(Fault fault, SimNamespace namespace, long nanos) {
        if (fault == Fault.REBOOT) {
            run.configuration.disks.reboot();
            return world.delay(nanos).thenRun(() -> run.topology.blackHoleAll(false));
        } else if (fault == Fault.RESTART_ONTO_OTHER_STORAGE) {
            return changes.changeStorageWhileStopped(namespace).thenCompose(_ -> world.delay(nanos));
        }
        return world.delay(nanos);
    }

    /** A daemon does not start without its devices. */
    private CompletableFuture<Void> start() {
        return devices.isUnplugged() ? world.delay(SECOND).thenCompose(_ -> start()) : operator.start();
    }
}
