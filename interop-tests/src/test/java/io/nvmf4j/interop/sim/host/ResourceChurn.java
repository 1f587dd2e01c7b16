package io.nvmf4j.interop.sim.host;

import io.nvmf4j.initiator.internal.device.DeviceBuffer;
import io.nvmf4j.initiator.internal.device.RemoteQueue;
import io.nvmf4j.interop.sim.world.World;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/** Opens and closes spare queues and buffers during faults, and checks that each step ends. */
final class ResourceChurn {
    private final HostEnvironment env;
    private final World world;
    private int running;

    ResourceChurn(HostEnvironment env) {
        this.env = env;
        this.world = env.world;
    }

    boolean isOver() {
        return running == 0;
    }

    void maybeStart(Workload workload) {
        if (running > 0 || !world.oneIn(6)) {
            return;
        }
        running++;
        world.after(world.randomNanos(10 * World.MICROSECOND, 5 * World.MILLISECOND), () -> {
            if (world.oneIn(2)) {
                keepAWhile(workload, "queue", workload.device.openQueueAsync(1), RemoteQueue::closeAsync);
            } else {
                keepAWhile(workload, "buffer", workload.device.allocateAsync(4096), DeviceBuffer::closeAsync);
            }
        });
    }

    private <T> void keepAWhile(
            Workload workload, String what, CompletableFuture<T> made, Function<T, CompletableFuture<Void>> close) {
        world.note("a spare " + what + " is asked for");
        var _ = made.whenComplete((spare, failure) -> {
            if (failure != null) {
                onRefused(workload, what, Devices.causeOf(failure));
                return;
            }
            world.after(world.randomNanos(10 * World.MICROSECOND, World.SECOND), () -> {
                world.note("the spare " + what + " is being closed");
                var _ = close.apply(spare).thenRun(() -> {
                    world.counts.count("spare " + what + ": made and closed");
                    running--;
                });
            });
        });
    }

    private void onRefused(Workload workload, String what, Throwable failure) {
        world.note("there is no spare " + what + ": " + failure.getMessage());
        world.counts.count("spare " + what + ": refused");
        if (!(failure instanceof IOException) || (env.gentle && !workload.isClosing && !workload.isEvicted())) {
            world.fail("asking for a " + what + " must not fail in this way: " + failure, failure);
        }
        running--;
    }
}
