package io.nvmf4j.interop.sim;

import static io.nvmf4j.interop.sim.World.MILLISECOND;
import static io.nvmf4j.interop.sim.World.SECOND;

import io.nvmf4j.initiator.NvmeException;
import io.nvmf4j.initiator.PathStatus;
import io.nvmf4j.initiator.PathStatus.State;
import io.nvmf4j.initiator.internal.Host;
import io.nvmf4j.initiator.internal.RemoteDevice;
import io.nvmf4j.interop.sim.Call.Kind;
import io.nvmf4j.rdma.RdmaTransport;
import io.nvmf4j.tcp.TcpTransport;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;

/** One seed from start to end: open, work under faults, heal, work again, close, judge. The world's thread owns it. */
final class Run {
    /** After the last fault, everything must be back within this. */
    static final long HEALING_NANOS = 60 * SECOND;

    /** Under the quiesce margin, since the clock does not cover a foreign target's hung disk. */
    private static final long SLOWEST_FOREIGN_DISK_NANOS = 1900 * MILLISECOND;

    private static final long SLOWEST_DISK_NANOS = 30 * SECOND;

    final World world;
    final Scenario scenario;
    final Wires wires;
    final History history;
    final Disk disk;
    final Faults faults;
    final Node hostNode;
    Daemon daemon;
    Workload workload;
    boolean isClosing;

    private final Path stateDirectory;
    private final Churn churn;
    private RemoteDevice device;
    private boolean stirs;

    Run(World world, Scenario scenario, Path stateDirectory) {
        this.world = world;
        this.scenario = scenario;
        this.stateDirectory = stateDirectory;
        this.wires = new Wires(world, scenario);
        this.history = new History(world);
        this.disk = new Disk(
                world,
                history,
                scenario.blockSize(),
                scenario.foreign() ? SLOWEST_FOREIGN_DISK_NANOS : SLOWEST_DISK_NANOS);
        this.faults = new Faults(this);
        this.churn = new Churn(this);
        Runnable onSession = () -> {
            faults.perhaps(6, 5 * MILLISECOND);
            stir();
        };
        this.hostNode = new Node(
                world,
                "host",
                scenario.hostMemlockBytes(),
                new Disguise(new RdmaTransport(wires.hostMachine), scenario.foreign(), onSession),
                new Disguise(new TcpTransport(world.network), scenario.foreign(), onSession));
    }

    void open(boolean fencing) {
        if (world.isTraced()) {
            world.show(scenario.toString());
        }
        world.tally.count("paths: " + scenario.fabrics());
        world.tally.count(scenario.foreign() ? "target: foreign" : "target: ours");
        world.finish("the target to start", startDaemon().started).join();
        Host host = new Host(hostNode, new Host.Tuning(fencing, false, 2, hostNode.blocking()));
        device = result("the device to open", host.openAsync(scenario.uri(), scenario.options()));
        long bufferBytes = (long) Workload.CALLERS * Workload.MAX_BLOCKS * scenario.blockSize();
        workload = new Workload(this, device, result("a buffer", device.allocateAsync(bufferBytes)));
        if (scenario.polledDepth() > 0) {
            var queue = result("a polled queue", device.openQueueAsync(scenario.polledDepth()));
            workload.use(queue, hostNode.loops.getLast());
        }
    }

    void work(int calls, int faultCount) {
        faults.allow(faultCount);
        stirs = faultCount > 0;
        workload.start(calls);
        world.await("the calls to end", 3600 * SECOND, workload::isDone);
        faults.allow(0);
        stirs = false;
    }

    /** Perhaps opens and closes something, because this is an awkward moment for that. */
    void stir() {
        if (stirs) {
            churn.perhaps(device);
        }
    }

    /** Once faults have stopped, every path that was not given up in good time comes back, and calls succeed. */
    void checkProgress() {
        awaitCalm();
        if (daemon.storage.syncFailed) {
            faults.inject(Faults.Kind.CLEAN_RESTART);
            world.await("the target to restart", 300 * SECOND, faults::areOver);
        }
        // The host may not have noticed the last fault yet, so calls may fail for a while.
        long deadlineNanos = world.nowNanos + HEALING_NANOS;
        do {
            world.await("the paths to come back", HEALING_NANOS, this::arePathsSettled);
            if (device.paths().stream().allMatch(path -> path.state() == State.FAILED)) {
                world.tally.count("end: every path was given up");
                return;
            } else if (world.nowNanos > deadlineNanos) {
                throw new AssertionError("calls still fail long after the last fault");
            }
        } while (!probe());
        world.tally.count("end: the device works");
    }

    /** The target's pools fill up again, at the latest when it has timed out what a lost host left unfinished. */
    void checkPools() {
        long deadlineNanos = world.nowNanos + HEALING_NANOS;
        while (result("a count of the pools", daemon.engine.heldPages()) != 0) {
            if (world.nowNanos > deadlineNanos) {
                throw new AssertionError("the target's pools are not full");
            }
            pass(500 * MILLISECOND);
        }
    }

    void close() {
        workload.checkBuffer();
        isClosing = true;
        world.note("the device is being closed");
        Call flush = history.begin(Kind.FLUSH, 0, 0);
        CompletableFuture<Void> closed = world.finish("the device to close", device.closeAsync());
        flush.end = world.nextOrder();
        if (closed.isCompletedExceptionally()) {
            if (scenario.onlyRestarts() || !(closed.exceptionNow() instanceof NvmeException failure)) {
                throw new AssertionError("closing failed", closed.exceptionNow());
            }
            flush.failure = failure;
        }
        history.lookAt(disk, "after the close");
        world.await("the host's threads to end", HEALING_NANOS, hostNode::hasEnded);
        hostNode.exit();
        awaitCalm();
        checkPools();
        daemon.stop(() -> {});
        world.await("the target to stop", HEALING_NANOS, world.nodes::isEmpty);
        history.lookAt(disk, "at the end");
        history.judge();
        world.checkNothingIsLeft();
    }

    Daemon startDaemon() {
        daemon = new Daemon(world, scenario, wires, disk, stateDirectory);
        return daemon;
    }

    /** What both ends hold now, less the verbs objects whose number varies with the reactors that queues land on. */
    String holdings() {
        return world.regions() + " regions, " + world.network.openDescriptors() + " sockets, "
                + wires.queuePairs().size() + " queue pairs, " + hostNode.lockedBytes() + " locked bytes";
    }

    boolean isAnyPathDown() {
        return scenario.paths().size() > 1
                && device.paths().stream()
                        .anyMatch(path -> path.state() != State.OPTIMIZED && path.state() != State.NON_OPTIMIZED);
    }

    void pass(long nanos) {
        world.pass(nanos);
    }

    private void awaitCalm() {
        world.await("the faults to end", 300 * SECOND, faults::areOver);
        world.await("a spare queue or buffer", HEALING_NANOS, churn::isOver);
    }

    private boolean arePathsSettled() {
        for (PathStatus path : device.paths()) {
            if (path.state() == State.FAILED) {
                if (!scenario.options().controllerLossTimeout().isZero()
                        && !path.detail().startsWith("not reconnected within")) {
                    throw new AssertionError("a path was given up early: " + path);
                }
            } else if (path.state() != State.OPTIMIZED) {
                return false;
            }
        }
        return true;
    }

    /** Reads everything first, since what is overwritten is evidence no more. */
    private boolean probe() {
        boolean works = workload.call(Kind.READ, 0, Blocks.COUNT / 2, true).succeeded()
                && workload.call(Kind.READ, Blocks.COUNT / 2, Blocks.COUNT / 2, false)
                        .succeeded()
                && workload.call(Kind.WRITE, 0, 1, world.oneIn(2)).succeeded();
        if (works && !world.oneIn(4)) { // Otherwise the flush is left to the close.
            Call flush = workload.call(Kind.FLUSH, 0, 0, world.oneIn(2));
            works = flush.succeeded();
        }
        if (!works) {
            pass(SECOND);
        }
        return works;
    }

    private <T> T result(String what, CompletableFuture<T> future) {
        return world.finish(what, future).join();
    }
}
