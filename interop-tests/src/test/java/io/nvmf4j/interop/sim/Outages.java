package io.nvmf4j.interop.sim;

import static io.nvmf4j.interop.sim.world.World.MILLISECOND;

import io.nvmf4j.interop.sim.world.World;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntConsumer;

/** Counts the faults that are in force. The world's thread owns it. */
final class Outages {
    private final World world;
    private int inForce;

    Outages(World world) {
        this.world = world;
    }

    boolean areOver() {
        return inForce == 0;
    }

    /** Each method gives true, for a fault that has happened. */
    boolean until(CompletableFuture<?> end) {
        inForce++;
        world.expect("a fault", end.thenRun(() -> inForce--));
        return true;
    }

    /** The switch gets 1 now, and -1 when the time is up. */
    boolean during(long nanos, IntConsumer toggle) {
        toggle.accept(1);
        return until(world.delay(nanos).thenRun(() -> {
            world.note("a fault of " + nanos / MILLISECOND + " ms ends");
            toggle.accept(-1);
        }));
    }
}
