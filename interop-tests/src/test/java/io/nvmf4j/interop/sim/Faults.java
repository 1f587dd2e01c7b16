package io.nvmf4j.interop.sim;

import static io.nvmf4j.interop.sim.world.World.MICROSECOND;
import static io.nvmf4j.interop.sim.world.World.MILLISECOND;
import static io.nvmf4j.interop.sim.world.World.SECOND;

import io.nvmf4j.interop.sim.host.Client;
import io.nvmf4j.interop.sim.storage.Disk;
import io.nvmf4j.interop.sim.target.Changes;
import io.nvmf4j.interop.sim.target.Deletion;
import io.nvmf4j.interop.sim.target.Operator;
import io.nvmf4j.interop.sim.target.Volume;
import io.nvmf4j.interop.sim.world.Loop;
import io.nvmf4j.interop.sim.world.Node;
import io.nvmf4j.interop.sim.world.World;
import io.nvmf4j.proto.Endpoint;
import java.util.concurrent.CompletableFuture;

/** Breaks things, and mends them later. The world's thread owns it. docs/testing.md states what it never does. */
final class Faults {
    private static final int SUCCESSOR_CALLS = 8;

    private final Run run;
    private final World world;
    private final Operator operator;
    private final Outages outages;
    private final LinkFaults links;
    private final Changes changes;
    private int left;
    private boolean sparesClients;

    Faults(Run run) {
        this.run = run;
        this.world = run.world;
        this.operator = run.operator;
        this.outages = new Outages(world);
        this.links = new LinkFaults(run, outages);
        this.changes = new Changes(world, operator);
    }

    void allow(int count) {
        left = count;
    }

    /** No client is killed from now on. */
    void spareClients() {
        sparesClients = true;
    }

    boolean areOver() {
        return outages.areOver();
    }

    /** Called when work begins, since a fault is of most interest in the middle of some. */
    void perhaps(int oneIn, long withinNanos) {
        if (left > 0 && world.oneIn(oneIn)) {
            left--;
            injectWithin(world.pick(run.scenario.isGentle() ? Fault.GENTLE : Fault.ANY), withinNanos);
        }
    }

    void injectWithin(Fault fault, long withinNanos) {
        outages.until(world.delay(world.span(10 * MICROSECOND, withinNanos)).thenRun(() -> inject(fault)));
    }

    void inject(Fault fault) {
        Endpoint path = world.pick(run.scenario.paths());
        Client client = world.pick(run.clients);
        Volume volume = world.pick(client.volumes);
        Disk disk = volume.disk();
        long nanos =
                world.oneIn(4) ? world.span(100 * MICROSECOND, SECOND) : world.span(200 * MILLISECOND, 15 * SECOND);
        world.note(fault.label() + " (" + path + ", host " + client.habits.number() + ", " + volume + ", " + disk + ", "
                + nanos / MILLISECOND + " ms)");
        run.site.anaChanged |= fault == Fault.ANA_CHANGE;
        run.site.retriesMayStall |= fault == Fault.PAUSE_ONE_THREAD || fault == Fault.LATE_DMA;
        boolean happened = switch (fault) {
            case CUT_PATH -> links.cut(path, false);
            case CUT_ONE_CONNECTION -> links.cut(path, true);
            case BLACK_HOLE -> outages.during(nanos, step -> run.wires.blackHole(path, step > 0));
            case LATE_DELIVERY -> links.deliverLate(path, nanos);
            case LASTING_OUTAGE -> links.outlastCalls();
            case LATE_DMA -> links.holdQueuePair(nanos);
            case FLIPPED_BIT -> links.flipBit();
            case DEVICE_REMOVAL -> links.unplug(path, client, nanos);
            case PAUSE_HOST -> pauseHost(client, nanos);
            case PAUSE_TARGET -> pause(operator.daemon().node, nanos);
            case PAUSE_ONE_THREAD -> pauseThread(client, nanos);
            case SLOW_DISK -> slowDown(disk, nanos);
            case FAILING_DISK -> outages.during(nanos / 1000, step -> disk.flaky += step);
            case FULL_DISK -> outages.during(nanos / 1000, step -> disk.full += step);
            case FAILED_SYNC -> outages.during(nanos / 100, step -> disk.nextSyncFails = step > 0);
            case TRUNCATED_STORAGE -> !run.scenario.foreign() && truncate(disk, nanos);
            case REPLACED_STORAGE, MISSING_STORAGE -> delete(volume, nanos, fault == Fault.MISSING_STORAGE);
            case ANA_CHANGE -> outages.until(changes.changeAnaState(path, volume, nanos));
            case CLEAN_RESTART, KILL, REBOOT, RESTART_ONTO_OTHER_STORAGE -> restart(fault, volume, nanos / 2);
            case KILLED_CLIENT -> kill(client, disk);
            case EXCHANGED_NSIDS -> outages.until(changes.exchange(volume));
            case REPLACED_BACKEND -> outages.until(changes.replaceBackend(volume));
            case ADDED_NAMESPACE -> outages.until(changes.addNamespace());
            case REMOVED_NAMESPACE -> outages.until(changes.removeNamespace(volume, nanos));
            case REMOVED_SUBSYSTEM -> outages.until(changes.removeSubsystem(volume.nqn, nanos));
            case GROWN_NAMESPACE -> outages.until(changes.grow(volume));
            case DENIED_HOST -> outages.until(changes.denyHost(nanos));
            case REQUIRED_KEY -> outages.until(changes.requireKey(nanos));
            case REMOVED_LISTENER -> outages.until(changes.removeListener(path, nanos));
            case OTHER_ANA_GROUP -> outages.until(changes.changeAnaGroup(volume));
            case RATE_LIMIT -> outages.until(changes.limitRate(volume, nanos));
        };
        if (happened) {
            world.tally.count(fault.label());
            run.stir();
        }
    }

    private boolean pause(Node node, long nanos) {
        return outages.during(nanos, step -> node.pauses += step);
    }

    /** No bound on a call holds while its own machine stands still. */
    private boolean pauseHost(Client client, long nanos) {
        if (run.kernel != null && world.oneIn(3)) {
            return pause(run.kernel.node, nanos);
        }
        client.excusedNanos += nanos;
        return pause(client.node, nanos);
    }

    private boolean pauseThread(Client client, long nanos) {
        boolean atHost = world.oneIn(2) && !client.node.loops.isEmpty();
        Loop loop = world.pick((atHost ? client.node : operator.daemon().node).loops);
        world.note("paused: " + loop.reactor.name());
        client.excusedNanos += atHost ? nanos : 0;
        return outages.during(nanos, step -> loop.pauses += step);
    }

    private boolean slowDown(Disk disk, long nanos) {
        run.site.retriesMayStall = true;
        return outages.during(nanos, step -> disk.slow += step);
    }

    /** Often the daemon is killed next, so that only its successor can tell. A foreign target could not tell the library. */
    private boolean truncate(Disk disk, long nanos) {
        disk.truncate();
        if (world.oneIn(2)) {
            injectWithin(Fault.KILL, Math.max(nanos / 100, 20 * MICROSECOND));
        }
        return true;
    }

    private boolean delete(Volume volume, long nanos, boolean staysAway) {
        if (volume.disk().isDeleted()) {
            return false;
        }
        // The library cannot tell two disks of one UUID apart on a foreign target.
        Deletion deletion = new Deletion(operator, volume, !run.scenario.foreign() && world.oneIn(2));
        return outages.until(world.delay(nanos / 2).thenCompose(_ -> {
            if (operator.mayRestart() && world.oneIn(3)) {
                deletion.beforeStopping();
                return stop(false).thenCompose(_ -> deletion.takeUp()).thenCompose(_ -> start());
            }
            return staysAway
                    ? deletion.reloadWithout()
                            .thenCompose(_ -> world.delay(nanos / 2))
                            .thenCompose(_ -> deletion.takeUp())
                    : deletion.replace();
        }));
    }

    /** Often the disk turns slow just before, so that it still has writes of the client when the successor comes. */
    private boolean kill(Client client, Disk disk) {
        long warningNanos =
                run.scenario.isGentle() || world.oneIn(3) ? 0 : world.span(100 * MICROSECOND, 2 * MILLISECOND);
        if (!client.isReady() || sparesClients) {
            return false;
        } else if (warningNanos > 0) {
            slowDown(disk, warningNanos);
        }
        return outages.until(world.delay(warningNanos).thenCompose(_ -> {
            if (!client.isReady() || sparesClients) {
                return CompletableFuture.completedFuture(null);
            }
            world.note("host " + client.habits.number() + " is killed");
            Client successor = client.kill();
            run.clients.set(run.clients.indexOf(client), successor);
            return successor.open().thenRun(() -> successor.workloads.forEach(each -> each.takeOver(SUCCESSOR_CALLS)));
        }));
    }

    private boolean restart(Fault fault, Volume volume, long downNanos) {
        if (!operator.mayRestart()) {
            return false;
        }
        if (fault == Fault.REBOOT) {
            run.wires.blackHoleAll(true);
        }
        boolean clean = fault == Fault.CLEAN_RESTART || (fault == Fault.RESTART_ONTO_OTHER_STORAGE && world.oneIn(2));
        return outages.until(stop(!clean)
                .thenCompose(_ -> whileDown(fault, volume, downNanos))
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

    private CompletableFuture<Void> whileDown(Fault fault, Volume volume, long nanos) {
        if (fault == Fault.REBOOT) {
            run.configuration.disks.reboot();
            return world.delay(nanos).thenRun(() -> run.wires.blackHoleAll(false));
        } else if (fault == Fault.RESTART_ONTO_OTHER_STORAGE) {
            return changes.changeStorageAtRest(volume).thenCompose(_ -> world.delay(nanos));
        }
        return world.delay(nanos);
    }

    /** A daemon does not start without its devices. */
    private CompletableFuture<Void> start() {
        return links.isUnplugged() ? world.delay(SECOND).thenCompose(_ -> start()) : operator.start();
    }
}
