package io.nvmf4j.interop.sim;

import static io.nvmf4j.interop.sim.world.World.MICROSECOND;
import static io.nvmf4j.interop.sim.world.World.MILLISECOND;
import static io.nvmf4j.interop.sim.world.World.SECOND;

import io.nvmf4j.interop.sim.host.Client;
import io.nvmf4j.interop.sim.host.Workload;
import io.nvmf4j.interop.sim.storage.Call;
import io.nvmf4j.interop.sim.world.Wires;
import io.nvmf4j.interop.sim.world.World;
import io.nvmf4j.proto.Endpoint;
import io.nvmf4j.proto.TcpPdu;
import io.nvmf4j.proto.TransportType;
import io.nvmf4j.rdma.sim.SimQueuePair;
import io.nvmf4j.tcp.sim.SimLink;
import io.nvmf4j.tcp.sim.SimPipe;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/** Breaks the networks, and mends them later. Each method gives whether it found something to break. The world's thread owns it. */
final class LinkFaults {
    private final Run run;
    private final World world;
    private final Wires wires;
    private final Outages outages;
    private boolean hadLastingOutage;
    private boolean unplugged;

    LinkFaults(Run run, Outages outages) {
        this.run = run;
        this.world = run.world;
        this.wires = run.wires;
        this.outages = outages;
    }

    boolean isUnplugged() {
        return unplugged;
    }

    boolean cut(Endpoint path, boolean onlyOne) {
        List<SimLink> links = some(wires.links(path), onlyOne);
        List<SimQueuePair> queuePairs = some(wires.queuePairs(path), onlyOne);
        links.forEach(SimLink::cut);
        queuePairs.forEach(SimQueuePair::cutLink);
        return !links.isEmpty() || !queuePairs.isEmpty();
    }

    boolean deliverLate(Endpoint path, long nanos) {
        List<SimLink> links = wires.links(path);
        long resetNanos = world.span(50 * MICROSECOND, 5 * MILLISECOND);
        for (SimLink link : links) {
            outages.during(
                    resetNanos + nanos + world.random.nextLong(MILLISECOND),
                    step -> link.toTarget().hold(step > 0));
        }
        world.after(resetNanos, () -> links.forEach(SimLink::cutAtHost));
        return !links.isEmpty();
    }

    /** Waits for the calls of the hosts that give up soon. */
    boolean outlastCalls() {
        List<Client> impatient = run.clients.stream()
                .filter(client -> client.habits.patienceNanos() <= 10 * SECOND)
                .toList();
        if (impatient.isEmpty() || hadLastingOutage) {
            return false;
        }
        hadLastingOutage = true;
        wires.blackHoleAll(true);
        CompletableFuture<?>[] ends = impatient.stream().map(this::callsEnd).toArray(CompletableFuture[]::new);
        return outages.until(CompletableFuture.allOf(ends).thenRun(() -> {
            world.note("the outage ends");
            wires.blackHoleAll(false);
        }));
    }

    boolean holdQueuePair(long nanos) {
        List<SimQueuePair> all = wires.queuePairs();
        for (int i = 0; i < Math.min(all.size(), 3); i++) {
            SimQueuePair chosen = world.pick(all);
            Consumer<Boolean> hold = world.pick(
                    List.<Consumer<Boolean>>of(chosen::holdTransfers, chosen::holdCompletions, chosen::holdReads));
            outages.during(nanos, step -> hold.accept(step > 0));
            if (world.oneIn(3)) {
                run.clients.forEach(client -> client.excusedNanos += nanos);
                outages.during(nanos, step -> chosen.holdFlush(step > 0));
            }
        }
        return !all.isEmpty();
    }

    /** Only where digests cover everything, so not in the handshake, which is what agrees on them. */
    boolean flipBit() {
        List<SimPipe> pipes = run.clients.stream()
                .filter(client -> client.habits.options().headerDigest()
                        && client.habits.options().dataDigest())
                .flatMap(client -> client.adapter.links().stream())
                .filter(link -> link.toTarget().writtenBytes() > TcpPdu.IC_BYTES)
                .map(link -> world.oneIn(2) ? link.toTarget() : link.toHost())
                .toList();
        if (pipes.isEmpty()) {
            return false;
        }
        SimPipe pipe = world.pick(pipes);
        return outages.during(SECOND, step -> pipe.flipBit(step > 0 ? world.span(8, 32_768) : Long.MAX_VALUE / 2));
    }

    /** Removes the target's device on the path, or a host's. */
    boolean unplug(Endpoint path, Client client, long nanos) {
        if (unplugged
                || path.transport() != TransportType.RDMA
                || !run.operator.daemon().isServing()) {
            return false;
        }
        boolean atTarget = world.oneIn(2);
        Runnable remove = atTarget ? () -> wires.unplug(path) : client.adapter::unplug;
        Runnable add = atTarget ? () -> wires.plugIn(path) : client.adapter::plugIn;
        return outages.during(nanos, step -> {
            unplugged = step > 0;
            (unplugged ? remove : add).run();
        });
    }

    private CompletableFuture<Void> callsEnd(Client client) {
        List<Call> calls =
                client.workloads.stream().flatMap(Workload::pendingCalls).toList();
        long deadlineNanos = world.nowNanos + run.scenario.paths().size() * client.habits.attemptBoundNanos();
        return callsEnd(client, calls, deadlineNanos);
    }

    private CompletableFuture<Void> callsEnd(Client client, List<Call> calls, long deadlineNanos) {
        return world.delay(SECOND).thenCompose(_ -> {
            if (calls.stream().noneMatch(Call::isPending)) {
                return CompletableFuture.completedFuture(null);
            } else if (world.nowNanos > deadlineNanos + client.excusedNanos) {
                world.fail("a call on a dead link did not end within its bound");
            }
            return callsEnd(client, calls, deadlineNanos);
        });
    }

    private <T> List<T> some(List<T> all, boolean onlyOne) {
        return onlyOne && !all.isEmpty() ? List.of(world.pick(all)) : all;
    }
}
