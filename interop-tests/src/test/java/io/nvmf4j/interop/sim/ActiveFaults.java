package io.nvmf4j.interop.sim;

import static io.nvmf4j.interop.sim.world.World.MILLISECOND;

import io.nvmf4j.interop.sim.world.World;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntConsumer;

/** Counts the faults that have begun and not yet ended. */
final class ActiveFaults {
    private final World world;
    private int inForce;

    ActiveFaults(World world) {
        this.world = world;
    }

    boolean areOver() {
        return inForce == 0;
    }

    /** Keeps a fault active until the future completes. Always returns true, meaning that the fault happened. */
    boolean until(CompletableFuture<?> end) {
        inForce++;
        world.expect("a fault", end.thenRun(() -> inForce--));
        return true;
    }

    /** Keeps a fault active for a time. The toggle gets 1 now, and -1 when the time is up. */
    boolean during(long nanos, IntConsumer toggle) {
        toggle.accept(1);
        return until(world.delay(nanos).thenRun(() -> {
            world.note("a fault of " + nanos / MILLISECOND + " ms ends");
            toggle.accept(-1);
        }));
    }
}
