package io.nvmf4j.interop.sim;

import io.nvmf4j.interop.sim.world.Topology;
import io.nvmf4j.interop.sim.world.World;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.TransportType;
import io.nvmf4j.rdma.sim.DeviceProfile;
import java.util.ArrayList;
import java.util.List;

/**
 * What a seed decides about the target before anything runs. Immutable.
 *
 * @param device the target's RDMA device on each path
 * @param foreign whether the library is kept from recognising the target, so that only a controller reset or the
 *     keep-alive timeout can fence
 */
record Scenario(
        Mode mode,
        List<Endpoint> paths,
        DeviceProfile device,
        boolean foreign,
        boolean smallMemlock,
        int blockSize,
        int reactors) {
    enum Mode {
        ANY_FAULTS,
        /** Restarts, reloads and kills of other hosts, so that a call may fail only if its disk was taken away. */
        GENTLE_FAULTS,
        /** No faults, but several slow hosts. */
        SLOW_HOSTS
    }

    static Mode drawMode(World world) {
        return world.oneIn(32) ? Mode.SLOW_HOSTS : world.oneIn(5) ? Mode.GENTLE_FAULTS : Mode.ANY_FAULTS;
    }

    /** A run with slow hosts has a path on each transport, because only an RDMA listener makes the pools small. */
    static Scenario draw(World world, Mode mode) {
        boolean rdma = world.oneIn(2);
        List<Endpoint> paths = new ArrayList<>(List.of(path(1, rdma)));
        if (mode == Mode.SLOW_HOSTS || world.oneIn(3)) {
            paths.add(path(2, mode == Mode.SLOW_HOSTS ? !rdma : world.oneIn(2)));
        }
        return new Scenario(
                mode,
                List.copyOf(paths),
                Topology.drawDevice(world, world.oneIn(2)),
                mode == Mode.ANY_FAULTS && world.oneIn(3),
                world.oneIn(2),
                world.pick(512, 512, 4096),
                world.pick(1, 2));
    }

    boolean isGentle() {
        return mode != Mode.ANY_FAULTS;
    }

    boolean hasRdma() {
        return paths.stream().anyMatch(path -> path.transport() == TransportType.RDMA);
    }

    /** The transports of the paths, in order. */
    String fabrics() {
        return String.join(
                " and ",
                paths.stream()
                        .map(path -> path.transport() == TransportType.TCP ? "TCP" : device.iwarp() ? "iWARP" : "RoCE")
                        .sorted()
                        .toList());
    }

    private static Endpoint path(int number, boolean rdma) {
        return new Endpoint(rdma ? TransportType.RDMA : TransportType.TCP, "192.0.2." + number, Endpoint.DEFAULT_PORT);
    }
}
