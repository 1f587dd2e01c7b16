package io.nvmf4j.interop.sim;

import static io.nvmf4j.interop.sim.world.World.MICROSECOND;
import static io.nvmf4j.interop.sim.world.World.MILLISECOND;
import static io.nvmf4j.interop.sim.world.World.SECOND;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.interop.sim.host.Client;
import io.nvmf4j.interop.sim.host.Habits;
import io.nvmf4j.interop.sim.host.KernelHost;
import io.nvmf4j.interop.sim.host.Site;
import io.nvmf4j.interop.sim.host.Workload;
import io.nvmf4j.interop.sim.storage.Disks;
import io.nvmf4j.interop.sim.target.Configuration;
import io.nvmf4j.interop.sim.target.Daemon;
import io.nvmf4j.interop.sim.target.Operator;
import io.nvmf4j.interop.sim.target.StateDirectory;
import io.nvmf4j.interop.sim.target.Volume;
import io.nvmf4j.interop.sim.world.Wires;
import io.nvmf4j.interop.sim.world.World;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** One seed from start to end: open, work under faults, heal, work again, close, judge. The world's thread owns it. */
final class Run {
    /** Under the quiesce margin, since the clock does not cover a foreign target's hung disk. */
    private static final long SLOWEST_FOREIGN_DISK_NANOS = 1900 * MILLISECOND;

    private static final long SLOWEST_DISK_NANOS = 30 * SECOND;

    final World world;
    final Scenario scenario;
    final Wires wires;
    final Configuration configuration;
    final Operator operator;
    final Site site;
    final Faults faults;
    final List<Client> clients = new ArrayList<>();

    /** Null if no host is one. */
    final KernelHost kernel;

    private boolean stirs;
    private boolean closing;

    Run(World world, Scenario scenario, StateDirectory state, boolean fencing) {
        this.world = world;
        this.scenario = scenario;
        this.wires = new Wires(world, scenario.paths(), scenario.iwarp());
        long slowestNanos = scenario.foreign() ? SLOWEST_FOREIGN_DISK_NANOS : SLOWEST_DISK_NANOS;
        this.configuration = new Configuration(scenario.paths(), new Disks(world, scenario.blockSize(), slowestNanos));
        List<Volume> volumes = drawVolumes();
        boolean crowded = scenario.mode() == Scenario.Mode.SLOW_HOSTS;
        List<List<Volume>> uses = IntStream.range(0, crowded ? 1 : world.pick(1, 1, 1, 1, 1, 2, 2, 3))
                .mapToObj(_ -> IntStream.range(0, !crowded && world.oneIn(8) ? 2 : 1)
                        .mapToObj(_ -> world.pick(volumes))
                        .toList())
                .toList();
        boolean hasKernel = world.oneIn(crowded ? 2 : 4);
        // Room to grant every controller the queues that its device uses, which a lane cannot do without. A higher
        // limit gives longer queues rather than more.
        long devices = uses.stream().mapToLong(List::size).sum() + (hasKernel && !crowded ? 1 : 0);
        long memlockBytes = scenario.smallMemlock() && devices <= 2 ? devices * (8 << 20) : LockedMemory.UNLIMITED;
        this.operator =
                new Operator(world, new Daemon.Machine(wires, memlockBytes, scenario.reactors(), state), configuration);
        this.site = new Site(world, wires, operator, fencing, scenario.foreign(), scenario.isGentle());
        uses.forEach(used -> clients.add(new Client(site, Habits.draw(site, clients.size() + 1, crowded), used)));
        // The library names itself only to a target that it recognises, and is otherwise taken for the kernel.
        int kernelNumber = !scenario.foreign() && world.oneIn(3) ? 1 : clients.size() + 1;
        this.kernel = hasKernel ? new KernelHost(site, kernelNumber, volumes.getFirst().nqn) : null;
        this.faults = new Faults(this);
        site.onCall = () -> faults.perhaps(8, 300 * MICROSECOND);
        site.onSession = () -> {
            faults.perhaps(6, 5 * MILLISECOND);
            stir();
        };
    }

    void open() {
        if (world.isTraced()) {
            world.show(scenario.toString());
            clients.forEach(client -> world.show(client.habits.toString()));
        }
        world.tally.count("paths: " + scenario.fabrics());
        world.tally.count(scenario.foreign() ? "target: foreign" : "target: ours");
        world.tally.count("hosts: " + clients.size() + (kernel == null ? "" : " and a kernel"));
        world.finish("the target to start", operator.start()).join();
        clients.forEach(client -> world.expect("opening", client.open()));
        if (kernel != null) {
            kernel.open();
        }
        // Without a fault, nothing may need a second attempt.
        world.await(
                "the hosts to open their disks",
                SECOND / 2,
                () -> areClientsIdle() && (kernel == null || kernel.isUpToDate()));
    }

    /** Shares the calls among the devices. */
    void work(int calls, int faultCount) {
        faults.allow(faultCount);
        stirs = faultCount > 0;
        List<Workload> workloads = workloads();
        workloads.forEach(workload -> workload.start(calls / workloads.size()));
        if (kernel != null) {
            kernel.start(calls / 4);
        }
        world.await("the calls to end", 3600 * SECOND, this::areClientsIdle);
        faults.allow(0);
        stirs = false;
    }

    /** Perhaps has a host open and close something, because this is an awkward moment for that. */
    void stir() {
        if (stirs) {
            world.pick(clients).stir();
        }
    }

    /** Once faults have stopped, every host can use each of its volumes, if need be by opening it again. */
    void checkProgress() {
        awaitCalm();
        while (operator.daemon().hasFailingFlushes()) {
            faults.inject(Fault.CLEAN_RESTART);
            awaitCalm();
        }
        for (Client client : clients) {
            for (Workload workload : List.copyOf(client.workloads)) {
                if (!workload.recovers() && !client.reopen(workload).recovers()) {
                    throw new AssertionError("a device that was opened after the last fault does not work");
                }
            }
        }
        if (kernel != null) {
            kernel.checkProgress();
        }
    }

    /** The target's pools fill up again, at the latest when it has timed out what a lost host left unfinished. */
    void checkPools() {
        long deadlineNanos = world.nowNanos + Site.HEALING_NANOS;
        while (world.finish("a count of the pools", operator.daemon().engine.heldPages())
                        .join()
                != 0) {
            if (world.nowNanos > deadlineNanos) {
                throw new AssertionError("the target's pools are not full");
            }
            world.pass(500 * MILLISECOND);
        }
    }

    void close() {
        faults.spareClients();
        world.await("a successor", 3600 * SECOND, this::areClientsIdle);
        closing = true;
        clients.forEach(Client::close);
        awaitCalm();
        if (kernel != null) {
            kernel.close();
        }
        checkPools();
        operator.daemon().stop(() -> {});
        world.await("every process to end", Site.HEALING_NANOS, world::isEmpty);
        configuration.disks.judge();
        world.checkNothingIsLeft();
    }

    List<Workload> workloads() {
        return clients.stream().flatMap(client -> client.workloads.stream()).toList();
    }

    /** What all ends hold now, less the verbs objects whose number varies with the reactors that queues land on. */
    String holdings() {
        return world.regions() + " regions, " + world.network.openDescriptors() + " sockets, "
                + wires.queuePairs().size() + " queue pairs, "
                + clients.stream().map(client -> client.node.lockedBytes()).toList() + " locked bytes";
    }

    /** One to three in one subsystem or two, and a last one that is not enabled yet. */
    private List<Volume> drawVolumes() {
        List<Volume> volumes = IntStream.range(0, world.pick(1, 2, 2, 3))
                .mapToObj(
                        i -> configuration.addVolume(Configuration.subsystemNqn(i > 0 && world.oneIn(3) ? 2 : 1), true))
                .toList();
        configuration.addVolume(Configuration.subsystemNqn(1), false);
        return volumes;
    }

    private boolean areClientsIdle() {
        for (Client client : clients) {
            if (!client.isIdle()) {
                return false;
            }
        }
        return true;
    }

    private void awaitCalm() {
        world.await("the faults to end", 3600 * SECOND, faults::areOver);
        world.await("a successor's calls", 3600 * SECOND, () -> closing || areClientsIdle());
        world.await("the disks to catch up", Site.HEALING_NANOS, configuration.disks::haveCaughtUp);
        world.await(
                "a spare queue or buffer",
                Site.HEALING_NANOS,
                () -> clients.stream().allMatch(Client::isCalm));
    }
}
