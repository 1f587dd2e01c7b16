package io.nvmf4j.interop.sim;

import static io.nvmf4j.interop.sim.World.MICROSECOND;
import static io.nvmf4j.interop.sim.World.MILLISECOND;
import static io.nvmf4j.interop.sim.World.SECOND;

import io.nvmf4j.proto.AnaLog;
import io.nvmf4j.proto.Endpoint;
import io.nvmf4j.proto.TcpPdu;
import io.nvmf4j.proto.TransportType;
import io.nvmf4j.rdma.sim.SimQueuePair;
import io.nvmf4j.tcp.sim.SimLink;
import io.nvmf4j.tcp.sim.SimPipe;
import java.util.EnumSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.IntConsumer;

/** Breaks things, and mends them later. The world's thread owns it. docs/testing.md states what it never does. */
final class Faults {
    enum Kind {
        CUT_PATH,
        CUT_ONE_CONNECTION,
        BLACK_HOLE,
        /** The host sees its connections reset, while what it sent arrives much later. */
        LATE_DELIVERY,
        /** Every path is black-holed until the pending calls have given up. */
        LASTING_OUTAGE,
        LATE_DMA,
        FLIPPED_BIT,
        DEVICE_REMOVAL,
        PAUSE_HOST,
        PAUSE_TARGET,
        PAUSE_ONE_THREAD,
        SLOW_DISK,
        FAILING_DISK,
        FULL_DISK,
        FAILED_SYNC,
        ANA_CHANGE,
        CLEAN_RESTART,
        KILL,
        REBOOT;

        String label() {
            return "fault: " + name().toLowerCase(Locale.ROOT).replace('_', ' ');
        }
    }

    private final Run run;
    private final World world;
    private final Set<Kind> seen = EnumSet.noneOf(Kind.class);
    private int left;
    private int inForce;
    private int outages;
    private boolean unplugged;

    Faults(Run run) {
        this.run = run;
        this.world = run.world;
    }

    void allow(int count) {
        left = count;
    }

    boolean hasSeen(Kind kind) {
        return seen.contains(kind);
    }

    /** Whether a fault was of a kind that lets a controller connect, and then keeps its commands from ending. */
    boolean mayHaveStalledRetries() {
        return hasSeen(Kind.SLOW_DISK) || hasSeen(Kind.PAUSE_ONE_THREAD) || hasSeen(Kind.LATE_DMA);
    }

    boolean areOver() {
        return inForce == 0;
    }

    /** Called when work begins, since a fault is of most interest in the middle of some. */
    void perhaps(int oneIn, long withinNanos) {
        if (left > 0 && world.oneIn(oneIn)) {
            left--;
            Kind kind = world.pick(
                    run.scenario.onlyRestarts() ? List.of(Kind.CLEAN_RESTART, Kind.KILL) : List.of(Kind.values()));
            injectWithin(kind, withinNanos);
        }
    }

    void injectWithin(Kind kind, long withinNanos) {
        inForce++;
        world.after(world.span(10 * MICROSECOND, withinNanos), () -> {
            inject(kind);
            inForce--;
        });
    }

    void inject(Kind kind) {
        Endpoint path = world.pick(run.scenario.paths());
        long nanos =
                world.oneIn(4) ? world.span(100 * MICROSECOND, SECOND) : world.span(200 * MILLISECOND, 15 * SECOND);
        world.note(kind.label() + " (" + path + ", " + nanos / MILLISECOND + " ms)");
        boolean happened = switch (kind) {
            case CUT_PATH -> cut(path, false);
            case CUT_ONE_CONNECTION -> cut(path, true);
            case BLACK_HOLE -> during(nanos, step -> run.wires.blackHole(path, step > 0));
            case LATE_DELIVERY -> deliverLate(path, nanos);
            case LASTING_OUTAGE -> outlastCalls();
            case LATE_DMA -> holdQueuePair(nanos);
            case FLIPPED_BIT -> flipBit(path);
            case DEVICE_REMOVAL -> unplug(path, nanos);
            case PAUSE_HOST -> pause(nanos, true, step -> run.hostNode.pauses += step);
            case PAUSE_TARGET -> pauseTarget(nanos);
            case PAUSE_ONE_THREAD -> pauseThread(nanos);
            case SLOW_DISK -> during(nanos, step -> run.disk.slow += step);
            case FAILING_DISK -> during(nanos / 1000, step -> run.disk.flaky += step);
            case FULL_DISK -> during(nanos / 1000, step -> run.disk.full += step);
            case FAILED_SYNC -> during(nanos / 100, step -> run.disk.nextSyncFails = step > 0);
            case ANA_CHANGE -> changeAna(path, nanos);
            case CLEAN_RESTART, KILL, REBOOT -> restart(kind, nanos / 2);
        };
        if (happened) {
            world.tally.count(kind.label());
            seen.add(kind);
            run.stir();
        }
    }

    /** The switch gets 1 now, and -1 when the time is up. */
    private boolean during(long nanos, IntConsumer toggle) {
        toggle.accept(1);
        inForce++;
        world.after(nanos, () -> {
            world.note("a fault of " + nanos / MILLISECOND + " ms ends");
            toggle.accept(-1);
            inForce--;
        });
        return true;
    }

    private boolean cut(Endpoint path, boolean onlyOne) {
        List<SimLink> links = some(run.wires.links(path), onlyOne);
        List<SimQueuePair> queuePairs = some(run.wires.queuePairs(path), onlyOne);
        links.forEach(SimLink::cut);
        queuePairs.forEach(SimQueuePair::cutLink);
        return !links.isEmpty() || !queuePairs.isEmpty();
    }

    private <T> List<T> some(List<T> all, boolean onlyOne) {
        return onlyOne && !all.isEmpty() ? List.of(world.pick(all)) : all;
    }

    private boolean deliverLate(Endpoint path, long nanos) {
        List<SimLink> links = run.wires.links(path);
        long resetNanos = world.span(50 * MICROSECOND, 5 * MILLISECOND);
        for (SimLink link : links) {
            during(
                    resetNanos + nanos + world.random.nextLong(MILLISECOND),
                    step -> link.toTarget().hold(step > 0));
        }
        world.after(resetNanos, () -> links.forEach(SimLink::cutAtHost));
        return !links.isEmpty();
    }

    private boolean outlastCalls() {
        if (run.scenario.patienceNanos() > 10 * SECOND || outages++ > 0) {
            return false;
        }
        inForce++;
        run.scenario.paths().forEach(path -> run.wires.blackHole(path, true));
        long boundNanos = run.scenario.paths().size() * run.scenario.attemptBoundNanos();
        endOutageAfter(List.copyOf(run.history.calls), world.nowNanos + boundNanos);
        return true;
    }

    private void endOutageAfter(List<Call> calls, long deadlineNanos) {
        world.after(SECOND, () -> {
            if (calls.stream().anyMatch(call -> call.end == Call.NEVER)) {
                if (world.nowNanos > deadlineNanos + run.workload.excusedNanos) {
                    world.fail("a call on a dead link did not end within its bound");
                }
                endOutageAfter(calls, deadlineNanos);
            } else {
                world.note("the outage ends");
                run.scenario.paths().forEach(path -> run.wires.blackHole(path, false));
                inForce--;
            }
        });
    }

    private boolean holdQueuePair(long nanos) {
        List<SimQueuePair> all = run.wires.queuePairs();
        for (int i = 0; i < Math.min(all.size(), 3); i++) {
            SimQueuePair chosen = world.pick(all);
            Consumer<Boolean> hold = world.pick(
                    List.<Consumer<Boolean>>of(chosen::holdTransfers, chosen::holdCompletions, chosen::holdReads));
            during(nanos, step -> hold.accept(step > 0));
            if (world.oneIn(3)) {
                pause(nanos, true, step -> chosen.holdFlush(step > 0));
            }
        }
        return !all.isEmpty();
    }

    /** Only where digests cover everything, so not in the handshake, which is what agrees on them. */
    private boolean flipBit(Endpoint path) {
        List<SimPipe> pipes = run.wires.links(path).stream()
                .filter(link -> link.toTarget().writtenBytes() > TcpPdu.IC_BYTES)
                .map(link -> world.oneIn(2) ? link.toTarget() : link.toHost())
                .toList();
        if (pipes.isEmpty()
                || !run.scenario.options().headerDigest()
                || !run.scenario.options().dataDigest()) {
            return false;
        }
        SimPipe pipe = world.pick(pipes);
        return during(SECOND, step -> pipe.flipBit(step > 0 ? world.span(8, 32_768) : Long.MAX_VALUE / 2));
    }

    private boolean unplug(Endpoint path, long nanos) {
        if (unplugged || path.transport() != TransportType.RDMA || !run.daemon.isServing()) {
            return false;
        }
        Endpoint end = world.oneIn(2) ? path : null;
        return during(nanos, step -> {
            unplugged = step > 0;
            if (unplugged) {
                run.wires.unplug(end);
            } else {
                run.wires.plugIn(end);
            }
        });
    }

    /** A daemon does not start without its devices. */
    private void startAfter(long nanos) {
        world.after(nanos, () -> {
            if (unplugged) {
                startAfter(SECOND);
            } else {
                world.note("the target starts");
                var _ = run.startDaemon().started.thenRun(() -> inForce--);
            }
        });
    }

    private boolean pauseTarget(long nanos) {
        Node node = run.daemon.node;
        return during(nanos, step -> node.pauses += step);
    }

    private boolean pauseThread(long nanos) {
        boolean atHost = world.oneIn(2);
        Loop loop = world.pick((atHost ? run.hostNode : run.daemon.node).loops);
        world.note("paused: " + loop.reactor.name());
        return pause(nanos, atHost, step -> loop.pauses += step);
    }

    /** No bound on a call holds while its own machine stands still. */
    private boolean pause(long nanos, boolean atHost, IntConsumer toggle) {
        run.workload.excusedNanos += atHost ? nanos : 0;
        return during(nanos, toggle);
    }

    private boolean changeAna(Endpoint path, long nanos) {
        Daemon daemon = run.daemon;
        int state = world.pick(AnaLog.NON_OPTIMIZED, AnaLog.INACCESSIBLE, AnaLog.CHANGING, AnaLog.PERSISTENT_LOSS);
        return daemon.isServing()
                && during(nanos, step -> daemon.setAnaState(path, step > 0 ? state : AnaLog.OPTIMIZED));
    }

    private boolean restart(Kind kind, long downNanos) {
        Daemon old = run.daemon;
        if (!old.isServing()) {
            return false;
        }
        inForce++;
        Runnable whenGone = () -> {
            if (kind == Kind.REBOOT) {
                run.disk.reboot();
                run.scenario.paths().forEach(path -> world.after(downNanos, () -> run.wires.blackHole(path, false)));
            }
            startAfter(downNanos);
        };
        if (kind == Kind.CLEAN_RESTART) {
            old.stop(whenGone);
            return true;
        }
        if (kind == Kind.REBOOT) {
            run.scenario.paths().forEach(path -> run.wires.blackHole(path, true));
        }
        old.kill(whenGone);
        return true;
    }
}
