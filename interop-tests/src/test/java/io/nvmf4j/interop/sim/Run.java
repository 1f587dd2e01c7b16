package io.nvmf4j.interop.sim;

import static io.nvmf4j.interop.sim.world.World.MICROSECOND;
import static io.nvmf4j.interop.sim.world.World.MILLISECOND;
import static io.nvmf4j.interop.sim.world.World.SECOND;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.interop.sim.host.Client;
import io.nvmf4j.interop.sim.host.HostEnvironment;
import io.nvmf4j.interop.sim.host.HostProfile;
import io.nvmf4j.interop.sim.host.KernelHost;
import io.nvmf4j.interop.sim.host.RogueHost;
import io.nvmf4j.interop.sim.host.Workload;
import io.nvmf4j.interop.sim.storage.Disks;
import io.nvmf4j.interop.sim.target.Configuration;
import io.nvmf4j.interop.sim.target.Operator;
import io.nvmf4j.interop.sim.target.SimNamespace;
import io.nvmf4j.interop.sim.target.StateDirectory;
import io.nvmf4j.interop.sim.target.TargetProcess;
import io.nvmf4j.interop.sim.world.Topology;
import io.nvmf4j.interop.sim.world.World;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** One seed from start to end: open devices, do I/O under faults, recover, do I/O again, close, and verify the data. */
final class Run {
    /**
     * Less than the quiesce margin, since a fence by keep-alive timeout does not cover a foreign target's hung disk.
     */
    private static final long SLOWEST_FOREIGN_DISK_NANOS = 1900 * MILLISECOND;

    private static final long SLOWEST_DISK_NANOS = 30 * SECOND;

    final World world;
    final Scenario scenario;
    final Topology topology;
    final Configuration configuration;
    final Operator operator;
    final HostEnvironment env;
    final FaultInjector faults;
    final List<Client> clients = new ArrayList<>();

    /** The host that behaves like Linux, or null. */
    final KernelHost kernel;

    /** The NQN of the misbehaving iWARP peer, or null if the target has no iWARP or no room for it. */
    final String rogueNqn;

    private boolean churns;
    private boolean closing;

    Run(World world, Scenario scenario, StateDirectory state, boolean fencing) {
        this.world = world;
        this.scenario = scenario;
        this.topology = new Topology(world, scenario.paths(), scenario.device());
        long slowestNanos = scenario.foreign() ? SLOWEST_FOREIGN_DISK_NANOS : SLOWEST_DISK_NANOS;
        this.configuration = new Configuration(scenario.paths(), new Disks(world, scenario.blockSize(), slowestNanos));
        List<SimNamespace> namespaces = drawNamespaces();
        boolean slowHosts = scenario.mode() == Scenario.Mode.SLOW_HOSTS;
        List<List<SimNamespace>> uses = IntStream.range(0, slowHosts ? 1 : world.pick(1, 1, 1, 1, 1, 2, 2, 3))
                .mapToObj(_ -> IntStream.range(0, !slowHosts && world.oneIn(8) ? 2 : 1)
                        .mapToObj(_ -> world.pick(namespaces))
                        .toList())
                .toList();
        boolean hasKernel = world.oneIn(slowHosts ? 2 : 4);
        // The limit must let the target grant each controller all the queues that its device needs. A higher limit
        // makes the queues longer, not more numerous.
        long devices = uses.stream().mapToLong(List::size).sum() + (hasKernel && !slowHosts ? 1 : 0);
        long memlockBytes = scenario.smallMemlock() && devices <= 2 ? devices * (8 << 20) : LockedMemory.UNLIMITED;
        topology.targetMemlock().limitBytes(memlockBytes);
        this.operator = new Operator(
                world, new TargetProcess.Machine(topology, memlockBytes, scenario.reactors(), state), configuration);
        this.env = new HostEnvironment(world, topology, operator, fencing, scenario.foreign(), scenario.isGentle());
        uses.forEach(used -> clients.add(new Client(env, HostProfile.draw(env, clients.size() + 1, slowHosts), used)));
        // The library identifies itself only to a target that it recognises, so a foreign one would confuse the two.
        int kernelNumber = !scenario.foreign() && world.oneIn(3) ? 1 : clients.size() + 1;
        this.kernel = hasKernel ? new KernelHost(env, kernelNumber, namespaces.getFirst().nqn) : null;
        boolean hasRoom = memlockBytes == LockedMemory.UNLIMITED;
        this.rogueNqn = scenario.device().iwarp() && scenario.hasRdma() && hasRoom
                ? configuration.addHost(RogueHost.NUMBER, false)
                : null;
        this.faults = new FaultInjector(this);
        env.onCall = () -> faults.maybeStart(8, 300 * MICROSECOND);
        env.onSession = () -> {
            faults.maybeStart(6, 5 * MILLISECOND);
            maybeChurn();
        };
    }

    void open() {
        if (world.isTraced()) {
            world.show(scenario.toString());
            clients.forEach(client -> world.show(client.profile.toString()));
        }
        world.counts.count("paths: " + scenario.fabrics());
        if (scenario.hasRdma()) {
            world.counts.count("device: " + scenario.device());
        }
        world.counts.count(scenario.foreign() ? "target: foreign" : "target: ours");
        world.counts.count("hosts: " + clients.size() + (kernel == null ? "" : " and a kernel"));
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
        churns = faultCount > 0;
        List<Workload> workloads = workloads();
        workloads.forEach(workload -> workload.start(calls / workloads.size()));
        if (kernel != null) {
            kernel.start(calls / 4);
        }
        world.await("the calls to end", 3600 * SECOND, this::areClientsIdle);
        faults.allow(0);
        churns = false;
    }

    /** May have a host open and close a spare queue or buffer now, so that this races with a fault. */
    void maybeChurn() {
        if (churns) {
            world.pick(clients).maybeChurn();
        }
    }

    /** Checks that every host can use each of its namespaces after the last fault, if need be by reopening it. */
    void checkProgress() {
        awaitQuiescence();
        while (operator.daemon().hasFailingFlushes()) {
            faults.inject(Fault.CLEAN_RESTART);
            awaitQuiescence();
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

    /** Checks that every buffer returns to the target's pools, at the latest when a lost host's transfers time out. */
    void checkPools() {
        long deadlineNanos = world.nowNanos + HostEnvironment.RECOVERY_NANOS;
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
        awaitQuiescence();
        if (kernel != null) {
            kernel.close();
        }
        checkPools();
        operator.daemon().stop(() -> {});
        world.await("every process to end", HostEnvironment.RECOVERY_NANOS, world::isEmpty);
        configuration.disks.verify();
        topology.checkMemlock();
        world.checkNoLeaks();
    }

    List<Workload> workloads() {
        return clients.stream().flatMap(client -> client.workloads.stream()).toList();
    }

    /** The resources that all ends hold now, without the verbs objects whose number depends on queue placement. */
    String resourceCounts() {
        return world.regions() + " regions, " + world.network.openDescriptors() + " sockets, "
                + topology.queuePairs().size() + " queue pairs, "
                + clients.stream().map(client -> client.process.lockedBytes()).toList() + " locked bytes";
    }

    /** Draws one to three namespaces in one or two subsystems, and adds one more that is not enabled yet. */
    private List<SimNamespace> drawNamespaces() {
        List<SimNamespace> namespaces = IntStream.range(0, world.pick(1, 2, 2, 3))
                .mapToObj(i ->
                        configuration.addNamespace(Configuration.subsystemNqn(i > 0 && world.oneIn(3) ? 2 : 1), true))
                .toList();
        configuration.addNamespace(Configuration.subsystemNqn(1), false);
        return namespaces;
    }

    private boolean areClientsIdle() {
        for (Client client : clients) {
            if (!client.isIdle()) {
                return false;
            }
        }
        return true;
    }

    private void awaitQuiescence() {
        world.await("the faults to end", 3600 * SECOND, faults::areOver);
        world.await("a successor's calls", 3600 * SECOND, () -> closing || areClientsIdle());
        world.await("the disks to catch up", HostEnvironment.RECOVERY_NANOS, configuration.disks::haveCaughtUp);
        world.await(
                "a spare queue or buffer",
                HostEnvironment.RECOVERY_NANOS,
                () -> clients.stream().allMatch(Client::isChurnOver));
    }
}
