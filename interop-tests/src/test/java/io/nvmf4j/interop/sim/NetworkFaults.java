package io.nvmf4j.interop.sim;

import static io.nvmf4j.interop.sim.world.World.MICROSECOND;
import static io.nvmf4j.interop.sim.world.World.MILLISECOND;
import static io.nvmf4j.interop.sim.world.World.SECOND;

import io.nvmf4j.interop.sim.host.Client;
import io.nvmf4j.interop.sim.host.Workload;
import io.nvmf4j.interop.sim.storage.Call;
import io.nvmf4j.interop.sim.world.Topology;
import io.nvmf4j.interop.sim.world.World;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.TcpPdu;
import io.nvmf4j.rdma.sim.SimQueuePair;
import io.nvmf4j.tcp.sim.SimLink;
import io.nvmf4j.tcp.sim.SimPipe;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/** Injects network faults, and ends them later. Each method returns whether it found something to break. */
final class NetworkFaults {
    private final Run run;
    private final World world;
    private final Topology topology;
    private final ActiveFaults active;
    private boolean hadLastingOutage;

    NetworkFaults(Run run, ActiveFaults active) {
        this.run = run;
        this.world = run.world;
        this.topology = run.topology;
        this.active = active;
    }

    boolean cut(Endpoint path, boolean onlyOne) {
        List<SimLink> links = some(topology.links(path), onlyOne);
        List<SimQueuePair> queuePairs = some(topology.queuePairs(path), onlyOne);
        links.forEach(SimLink::cut);
        queuePairs.forEach(SimQueuePair::cutLink);
        return !links.isEmpty() || !queuePairs.isEmpty();
    }

    boolean deliverLate(Endpoint path, long nanos) {
        List<SimLink> links = topology.links(path);
        long resetNanos = world.randomNanos(50 * MICROSECOND, 5 * MILLISECOND);
        for (SimLink link : links) {
            active.during(
                    resetNanos + nanos + world.random.nextLong(MILLISECOND),
                    step -> link.toTarget().hold(step > 0));
        }
        world.after(resetNanos, () -> links.forEach(SimLink::cutAtHost));
        return !links.isEmpty();
    }

    /** Black-holes every path until the pending calls have ended on the hosts with a short timeout. */
    boolean blackHoleUntilCallsFail() {
        List<Client> failingFast = run.clients.stream()
                .filter(client -> client.profile.pathWaitNanos() <= 10 * SECOND)
                .toList();
        if (failingFast.isEmpty() || hadLastingOutage) {
            return false;
        }
        hadLastingOutage = true;
        topology.blackHoleAll(true);
        CompletableFuture<?>[] ends = failingFast.stream().map(this::callsEnd).toArray(CompletableFuture[]::new);
        return active.until(CompletableFuture.allOf(ends).thenRun(() -> {
            world.note("the outage ends");
            topology.blackHoleAll(false);
        }));
    }

    boolean holdQueuePair(long nanos) {
        List<SimQueuePair> all = topology.queuePairs();
        for (int i = 0; i < Math.min(all.size(), 3); i++) {
            SimQueuePair chosen = world.pick(all);
            Consumer<Boolean> hold = world.pick(
                    List.<Consumer<Boolean>>of(chosen::holdTransfers, chosen::holdCompletions, chosen::holdReads));
            active.during(nanos, step -> hold.accept(step > 0));
            if (world.oneIn(3)) {
                run.clients.forEach(client -> client.pausedNanos += nanos);
                active.during(nanos, step -> chosen.holdFlush(step > 0));
            }
        }
        return !all.isEmpty();
    }

    /** Flips a bit only where both digests are on, and not in the handshake that negotiates them. */
    boolean flipBit() {
        List<SimPipe> pipes = run.clients.stream()
                .filter(client -> client.profile.options().headerDigest()
                        && client.profile.options().dataDigest())
                .flatMap(client -> client.adapter.links().stream())
                .filter(link -> link.toTarget().writtenBytes() > TcpPdu.IC_BYTES)
                .map(link -> world.oneIn(2) ? link.toTarget() : link.toHost())
                .toList();
        if (pipes.isEmpty()) {
            return false;
        }
        SimPipe pipe = world.pick(pipes);
        return active.during(
                SECOND, step -> pipe.flipBit(step > 0 ? world.randomNanos(8, 32_768) : Long.MAX_VALUE / 2));
    }

    private CompletableFuture<Void> callsEnd(Client client) {
        List<Call> calls =
                client.workloads.stream().flatMap(Workload::pendingCalls).toList();
        long deadlineNanos = world.nowNanos + run.scenario.paths().size() * client.profile.attemptBoundNanos();
        return callsEnd(client, calls, deadlineNanos);
    }

    private CompletableFuture<Void> callsEnd(Client client, List<Call> calls, long deadlineNanos) {
        return world.delay(SECOND).thenCompose(_ -> {
            if (calls.stream().noneMatch(Call::isPending)) {
                return CompletableFuture.completedFuture(null);
            } else if (world.nowNanos > deadlineNanos + client.pausedNanos) {
                world.fail("a call on a dead link did not end within its bound");
            }
            return callsEnd(client, calls, deadlineNanos);
        });
    }

    private <T> List<T> some(List<T> all, boolean onlyOne) {
        return onlyOne && !all.isEmpty() ? List.of(world.pick(all)) : all;
    }
}
