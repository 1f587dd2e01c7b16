package io.nvmf4j.interop.sim;

import static io.nvmf4j.interop.sim.world.World.MILLISECOND;
import static io.nvmf4j.interop.sim.world.World.SECOND;

import io.nvmf4j.interop.sim.host.Client;
import io.nvmf4j.interop.sim.world.Topology;
import io.nvmf4j.interop.sim.world.World;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.rdma.sim.SimDevice;
import io.nvmf4j.rdma.sim.SimSharedReceiveQueue;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/**
 * Injects the faults of RDMA devices, and ends them later. Each strikes the target's device on an RDMA path or a host's, and
 * each method returns whether it found something to break.
 */
final class DeviceFaults {
    private final Run run;
    private final World world;
    private final Topology topology;
    private final ActiveFaults active;
    private boolean unplugged;

    DeviceFaults(Run run, ActiveFaults active) {
        this.run = run;
        this.world = run.world;
        this.topology = run.topology;
        this.active = active;
    }

    boolean isUnplugged() {
        return unplugged;
    }

    /** Removes a device, and adds it again. One that fails is removed only after half of the time, as by a reset. */
    boolean unplug(Endpoint path, Client client, long nanos, boolean fails) {
        if (unplugged || !run.operator.daemon().isServing()) {
            return false;
        }
        boolean atTarget = world.oneIn(2);
        world.note(atTarget ? "at the target" : "at the host");
        Runnable remove = atTarget ? () -> topology.unplug(path) : client.adapter::unplug;
        Runnable add = atTarget ? () -> topology.plugIn(path) : client.adapter::plugIn;
        if (fails) {
            (atTarget ? topology.device(path) : client.adapter.device()).fail();
            world.after(nanos / 2, remove);
        } else {
            remove.run();
        }
        return active.during(nanos, step -> {
            unplugged = step > 0;
            if (!unplugged) {
                add.run();
            }
        });
    }

    /** Fails a queue pair, a completion queue or a shared receive queue, with the event that reports it. */
    boolean failQueue(Endpoint path, Client client) {
        SimDevice device = pick(path, client);
        List<Runnable> kinds = new ArrayList<>();
        if (!device.queuePairs().isEmpty()) {
            kinds.add(() -> world.pick(device.queuePairs()).fail());
            kinds.add(() -> world.pick(device.completionQueues()).fail());
        }
        if (!device.sharedReceiveQueues().isEmpty()) {
            kinds.add(() -> world.pick(device.sharedReceiveQueues()).fail());
        }
        if (!kinds.isEmpty()) {
            int kind = world.random.nextInt(kinds.size());
            world.note(List.of("QP_FATAL", "CQ_ERR", "SRQ_ERR").get(kind));
            kinds.get(kind).run();
        }
        return !kinds.isEmpty();
    }

    boolean takePortDown(Endpoint path, Client client, long nanos) {
        SimDevice device = pick(path, client);
        return active.during(nanos, step -> device.portDown(step > 0));
    }

    /** Often cuts the device's connections too, since a device in steady use gets no control calls. */
    boolean slowControlCalls(Endpoint path, Client client, long nanos) {
        SimDevice device = pick(path, client);
        Duration each = Duration.ofNanos(world.randomNanos(MILLISECOND, SECOND));
        world.note("each takes " + each);
        run.env.retriesMayStall = true;
        run.clients.forEach(any -> any.pausedNanos += nanos + each.toNanos());
        if (!world.oneIn(4)) {
            device.cutLinks();
        }
        return active.during(nanos, step -> device.calls.take(step > 0 ? each : Duration.ZERO));
    }

    boolean emptySharedReceiveQueue(Endpoint path, long nanos) {
        List<SimSharedReceiveQueue> all = topology.device(path).sharedReceiveQueues();
        if (all.isEmpty()) {
            return false;
        }
        SimSharedReceiveQueue chosen = world.pick(all);
        run.env.retriesMayStall = true;
        return active.during(nanos, step -> chosen.holdEmpty(step > 0));
    }

    private SimDevice pick(Endpoint path, Client client) {
        SimDevice device = world.oneIn(2) ? topology.device(path) : client.adapter.device();
        world.note("on the device " + device.name());
        return device;
    }
}
