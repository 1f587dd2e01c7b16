package io.nvmf4j.interop.sim;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.PathPolicy;
import io.nvmf4j.proto.Endpoint;
import io.nvmf4j.proto.NvmeUri;
import io.nvmf4j.proto.TransportType;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import java.util.stream.IntStream;

/**
 * What a seed decides before anything runs. Immutable.
 *
 * @param foreign whether the host is kept from recognising the target, so that only a reset or the clock can fence
 * @param onlyRestarts whether restarts of the daemon are the only faults, so that no call may fail
 */
record Scenario(
        List<Endpoint> paths,
        boolean iwarp,
        boolean foreign,
        boolean onlyRestarts,
        boolean smallMemlock,
        int blockSize,
        int targetReactors,
        int polledDepth,
        Options options) {
    static final String NQN = "nqn.2026-12.org.example:sim";

    static Scenario draw(World world, boolean onlyRestarts) {
        List<Endpoint> paths = IntStream.rangeClosed(1, world.pick(1, 2))
                .mapToObj(i -> new Endpoint(
                        world.oneIn(2) ? TransportType.RDMA : TransportType.TCP, "192.0.2." + i, Endpoint.DEFAULT_PORT))
                .toList();
        Options.Builder options = Options.builder()
                .hostNqn("nqn.2026-12.org.example:host")
                .hostId(new UUID(1, 1))
                .pathPolicy(world.pick(List.of(PathPolicy.values())))
                .headerDigest(world.oneIn(2))
                .dataDigest(world.oneIn(2))
                .ioQueues(world.pick(1, 1, 2))
                .queueSize(world.pick(2, 4, 16))
                .keepAliveTimeout(
                        Duration.ofMillis(!onlyRestarts && world.oneIn(12) ? 0 : world.pick(1000, 2500, 5000)))
                .commandTimeout(Duration.ofMillis(world.pick(500, 2000, 8000)))
                .connectTimeout(Duration.ofMillis(world.pick(500, 2000)))
                .reconnectDelay(Duration.ofMillis(world.pick(500, 2000)));
        if (!onlyRestarts && world.oneIn(5)) {
            options.fastIoFailTimeout(Duration.ofMillis(world.pick(0, 300, 3000)));
        }
        if (!onlyRestarts && world.oneIn(10)) {
            options.controllerLossTimeout(Duration.ofMillis(world.pick(0, 2000, 8000)));
        }
        paths.stream().skip(1).forEach(path -> options.addPath(uriOf(path)));
        return new Scenario(
                paths,
                world.oneIn(2),
                !onlyRestarts && world.oneIn(3),
                onlyRestarts,
                world.oneIn(2),
                world.pick(512, 4096),
                world.pick(1, 2),
                world.pick(0, 2, 6),
                options.build());
    }

    URI uri() {
        return uriOf(paths.getFirst());
    }

    long hostMemlockBytes() {
        return smallMemlock ? 2 << 20 : LockedMemory.UNLIMITED;
    }

    /** Room to grant every controller the queues that the device uses, which a lane cannot do without. */
    long targetMemlockBytes() {
        return smallMemlock ? 8 << 20 : LockedMemory.UNLIMITED;
    }

    /** How long I/O may wait for a path. */
    long patienceNanos() {
        return Math.min(
                options.fastIoFailTimeout().toNanos(),
                options.controllerLossTimeout().toNanos());
    }

    /** Noticing a loss, plus the longer of the waits for a path and for a fence, as docs/library.md states them. */
    long attemptBoundNanos() {
        long commandNanos = options.commandTimeout().toNanos();
        long keepAliveNanos = Math.ceilDiv(options.keepAliveTimeout().toNanos(), World.SECOND) * World.SECOND;
        long fenceNanos = 2 * keepAliveNanos + 3 * World.SECOND + commandNanos;
        long noticeNanos = Math.max(keepAliveNanos * 4 / 3, commandNanos * 5 / 4);
        return noticeNanos + Math.max(fenceNanos, patienceNanos());
    }

    /** The longest that a call may take while its process runs. */
    long callBoundNanos() {
        return 6 * attemptBoundNanos();
    }

    /** The transports of the paths, in order. */
    String fabrics() {
        return String.join(
                " and ",
                paths.stream()
                        .map(path -> path.transport() == TransportType.TCP ? "TCP" : iwarp ? "iWARP" : "RoCE")
                        .sorted()
                        .toList());
    }

    @Override
    public String toString() {
        return ("%s, iWARP %b, foreign %b, only restarts %b, small memlock %b, blocks of %d, %d target reactors,"
                        + " polled depth %d, %d queues of %d, %s, digests %b/%b, keep-alive %s, command %s,"
                        + " connect %s, reconnect %s, loss %s, patience %s")
                .formatted(
                        paths,
                        iwarp,
                        foreign,
                        onlyRestarts,
                        smallMemlock,
                        blockSize,
                        targetReactors,
                        polledDepth,
                        options.ioQueues(),
                        options.queueSize(),
                        options.pathPolicy(),
                        options.headerDigest(),
                        options.dataDigest(),
                        options.keepAliveTimeout(),
                        options.commandTimeout(),
                        options.connectTimeout(),
                        options.reconnectDelay(),
                        options.controllerLossTimeout(),
                        Duration.ofNanos(patienceNanos()));
    }

    private static URI uriOf(Endpoint path) {
        return new NvmeUri(path, NQN, 1).toUri();
    }
}
