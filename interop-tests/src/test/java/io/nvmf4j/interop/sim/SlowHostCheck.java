package io.nvmf4j.interop.sim;

import static io.nvmf4j.interop.sim.world.World.MILLISECOND;

import io.nvmf4j.interop.sim.host.BulkHost;
import io.nvmf4j.interop.sim.host.BulkHost.Pace;
import io.nvmf4j.interop.sim.host.HostEnvironment;
import io.nvmf4j.interop.sim.host.Workload;
import io.nvmf4j.interop.sim.storage.BulkBackend;
import io.nvmf4j.interop.sim.storage.Call;
import io.nvmf4j.interop.sim.target.Configuration;
import io.nvmf4j.interop.sim.world.World;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.TransportType;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;

/** Checks that healthy hosts keep at least half of their rate beside slow hosts, or beside hosts on hung disks. */
final class SlowHostCheck {
    private static final int CALLS = 12;

    /** docs/target.md allows one delay of "about 2 s", when fast hosts stop while they hold every buffer. */
    private static final long RECLAIM_NANOS = 2500 * MILLISECOND;

    private final Run run;
    private final World world;
    private final boolean hangs;
    private final boolean werePrompt;
    private final long pauseNanos;

    /** Each subsystem has one large disk. The first has the small disks too. */
    private final List<String> subsystems = new ArrayList<>(List.of(Configuration.subsystemNqn(1)));

    private final List<BulkBackend> disks = new ArrayList<>();
    private final List<BulkHost> slowHosts = new ArrayList<>();

    /** A healthy host on a disk that slow ones use. */
    private final BulkHost neighbour;

    /** Call it before the target starts. */
    SlowHostCheck(Run run) {
        this.run = run;
        this.world = run.world;
        this.hangs = world.oneIn(4);
        this.werePrompt = !hangs && world.oneIn(3);
        this.pauseNanos = world.pick(1, 10) * MILLISECOND;
        if (world.oneIn(2)) {
            subsystems.add(Configuration.subsystemNqn(3));
        }
        for (String nqn : subsystems) {
            disks.add(new BulkBackend(world, disks.size() + 1));
            run.configuration.addBulk(nqn, disks.getLast());
        }
        boolean someWrite = world.oneIn(2);
        for (int i = world.random.nextInt(3, 9); i > 0; i--) {
            slowHosts.add(newHost(10 + i, someWrite && world.oneIn(2)));
        }
        this.neighbour = newHost(10, world.oneIn(4));
    }

    void check() {
        int depth = world.pick(8, 16);
        int transferBytes = run.scenario.smallMemlock() ? world.pick(32 << 10, 128 << 10) : 1 << 20;
        slowHosts.forEach(host -> host.open(depth, transferBytes));
        neighbour.open(1, BulkHost.SMALL_BYTES);
        if (werePrompt) {
            world.counts.count("crowd: hosts that were prompt");
            slowHosts.forEach(host ->
                    world.finish("a first transfer", host.transferOnce()).join());
        }
        long aloneNanos = timeHealthyHosts(HostEnvironment.RECOVERY_NANOS);
        world.counts.count(hangs ? "crowd: on hung disks" : "crowd: slow hosts");
        disks.forEach(disk -> disk.hang(hangs));
        slowHosts.forEach(host -> host.start(hangs ? Pace.FULL : world.oneIn(2) ? Pace.STOPPED : Pace.TRICKLING));
        world.pass(world.randomNanos(MILLISECOND, 300 * MILLISECOND));
        if (hangs && run.kernel != null) {
            run.kernel.readBulk();
            world.counts.count("crowd: a healthy host has a read on a hung disk");
        }
        long settledNanos = world.nowNanos + RECLAIM_NANOS + 2 * aloneNanos;
        for (boolean slowed = werePrompt; slowed; ) {
            slowed = timeHealthyHosts(Math.max(settledNanos - world.nowNanos, 2 * aloneNanos)) > 2 * aloneNanos;
        }
        timeHealthyHosts(2 * aloneNanos);
        CompletableFuture<?>[] gone = Stream.concat(slowHosts.stream(), Stream.of(neighbour))
                .map(BulkHost::stop)
                .toArray(CompletableFuture[]::new);
        disks.forEach(disk -> disk.hang(false));
        world.finish("the slow hosts to end", CompletableFuture.allOf(gone)).join();
    }

    /** With a small memlock limit the host uses TCP, since the target has no room for its RDMA queues. */
    private BulkHost newHost(int number, boolean writes) {
        List<Endpoint> paths = run.scenario.paths().stream()
                .filter(path -> path.transport() == TransportType.TCP || !run.scenario.smallMemlock())
                .toList();
        return new BulkHost(run.env, number, world.pick(paths), world.pick(subsystems), writes);
    }

    /** Makes a fixed series of calls, with a pause before each, and returns how long it took. */
    private long timeHealthyHosts(long allowedNanos) {
        Workload workload = run.workloads().getFirst();
        CompletableFuture<Boolean> none = CompletableFuture.completedFuture(true);
        long startNanos = world.nowNanos;
        CompletableFuture<Void> late = world.delay(allowedNanos);
        for (int i = 0; i < CALLS; i++) {
            world.pass(pauseNanos);
            Call call = workload.begin(i % 2 == 0 ? Call.Kind.READ : Call.Kind.WRITE, i % 8, 1 + i % 3, i % 4 < 2);
            CompletableFuture<Boolean> kernel = run.kernel == null ? none : run.kernel.read(1);
            CompletableFuture<Boolean> beside = hangs ? none : neighbour.transferOnce();
            world.await(
                    "the healthy hosts",
                    2 * allowedNanos,
                    () -> late.isDone() || (!call.isPending() && kernel.isDone() && beside.isDone()));
            if (!call.succeeded() || !kernel.getNow(false) || !beside.getNow(false)) {
                String victim = !call.succeeded()
                        ? "host on another disk"
                        : !kernel.getNow(false) ? "kernel" : "host on the same disk";
                throw new AssertionError(
                        "starved: beside " + slowHosts.size() + (hangs ? " hosts on hung disks" : " slow hosts")
                                + ", a healthy " + victim + " made " + i + " of " + CALLS + " calls in "
                                + allowedNanos / MILLISECOND + " ms");
            }
        }
        return world.nowNanos - startNanos;
    }
}
