package io.nvmf4j.interop.sim;

import io.nvmf4j.initiator.internal.Buffer;
import io.nvmf4j.initiator.internal.RemoteDevice;
import io.nvmf4j.initiator.internal.RemoteQueue;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.Function;

/** Opens and closes spare queues and buffers while faults strike. Each step must end. The world's thread owns it. */
final class Churn {
    private final Run run;
    private final World world;
    private int running;

    Churn(Run run) {
        this.run = run;
        this.world = run.world;
    }

    boolean isOver() {
        return running == 0;
    }

    void perhaps(RemoteDevice device) {
        if (running > 0 || device == null || !world.oneIn(6)) {
            return;
        }
        running++;
        world.after(world.span(10 * World.MICROSECOND, 5 * World.MILLISECOND), () -> {
            if (world.oneIn(2)) {
                keepAWhile("queue", device.openQueueAsync(1), RemoteQueue::closeAsync);
            } else {
                keepAWhile("buffer", device.allocateAsync(4096), Buffer::closeAsync);
            }
        });
    }

    private <T> void keepAWhile(String what, CompletableFuture<T> made, Function<T, CompletableFuture<Void>> close) {
        world.note("a spare " + what + " is asked for");
        var _ = made.whenComplete((spare, failure) -> {
            if (failure != null) {
                onRefused(what, failure instanceof CompletionException ? failure.getCause() : failure);
                return;
            }
            world.after(world.span(10 * World.MICROSECOND, World.SECOND), () -> {
                world.note("the spare " + what + " is being closed");
                var _ = close.apply(spare).thenRun(() -> {
                    world.tally.count("spare " + what + ": made and closed");
                    running--;
                });
            });
        });
    }

    private void onRefused(String what, Throwable failure) {
        world.note("there is no spare " + what + ": " + failure.getMessage());
        world.tally.count("spare " + what + ": refused");
        if (!(failure instanceof IOException) || (run.scenario.onlyRestarts() && !run.isClosing)) {
            world.fail("asking for a " + what + " must not fail in this way: " + failure, failure);
        }
        running--;
    }
}
