package io.nvmf4j.interop.sim.host;

import static io.nvmf4j.interop.sim.world.World.SECOND;

import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.PathPolicy;
import io.nvmf4j.interop.sim.target.Configuration;
import io.nvmf4j.interop.sim.world.World;
import java.time.Duration;
import java.util.List;
import java.util.UUID;

/**
 * How one host uses the library. Immutable.
 *
 * @param options all but the additional paths, whose URIs name a namespace
 */
public record HostProfile(int number, Options options, boolean smallMemlock, int polledDepth) {
    /** One that {@code waitsLong} has the longest command timeout. */
    public static HostProfile draw(HostEnvironment env, int number, boolean waitsLong) {
        World world = env.world;
        Options.Builder options = Options.builder()
                .hostNqn(env.configuration.addHost(number, true))
                .hostId(new UUID(1, number))
                .dhchapSecret(Configuration.KEY)
                .pathPolicy(world.pick(List.of(PathPolicy.values())))
                .headerDigest(world.oneIn(2))
                .dataDigest(world.oneIn(2))
                .ioQueues(world.pick(1, 1, 2))
                .queueSize(world.pick(2, 4, 16))
                .keepAliveTimeout(Duration.ofMillis(!env.gentle && world.oneIn(12) ? 0 : world.pick(1000, 2500, 5000)))
                .commandTimeout(Duration.ofMillis(waitsLong ? 8000 : world.pick(500, 2000, 8000)))
                .connectTimeout(Duration.ofMillis(world.pick(500, 2000)))
                .reconnectDelay(Duration.ofMillis(world.pick(500, 2000)));
        if (!env.gentle && world.oneIn(5)) {
            options.fastIoFailTimeout(Duration.ofMillis(world.pick(0, 300, 3000)));
        }
        if (!env.gentle && world.oneIn(10)) {
            options.controllerLossTimeout(Duration.ofMillis(world.pick(0, 2000, 8000)));
        }
        return new HostProfile(number, options.build(), world.oneIn(2), world.pick(0, 2, 6));
    }

    /** How long I/O may wait for a path. */
    public long pathWaitNanos() {
        return Math.min(
                options.fastIoFailTimeout().toNanos(),
                options.controllerLossTimeout().toNanos());
    }

    /** The time to notice a lost connection, plus the longer of the waits for a path and a fence (docs/library.md). */
    public long attemptBoundNanos() {
        long commandNanos = options.commandTimeout().toNanos();
        long keepAliveNanos = Math.ceilDiv(options.keepAliveTimeout().toNanos(), SECOND) * SECOND;
        long fenceNanos = 2 * keepAliveNanos + 3 * SECOND + commandNanos;
        long noticeNanos = Math.max(keepAliveNanos * 4 / 3, commandNanos * 5 / 4);
        return noticeNanos + Math.max(fenceNanos, pathWaitNanos());
    }

    /** The longest that a call may take while its process runs. */
    long callBoundNanos() {
        return 6 * attemptBoundNanos();
    }

    @Override
    public String toString() {
        return ("host %d: small memlock %b, polled depth %d, %d queues of %d, %s, digests %b/%b, keep-alive %s,"
                        + " command %s, connect %s, reconnect %s, loss %s, path wait %s")
                .formatted(
                        number,
                        smallMemlock,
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
                        Duration.ofNanos(pathWaitNanos()));
    }
}
