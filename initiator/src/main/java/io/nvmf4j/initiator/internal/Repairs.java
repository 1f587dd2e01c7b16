package io.nvmf4j.initiator.internal;

import io.nvmf4j.core.reactor.Timer;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * Keeps an exception on a lane, as from a full heap, from stranding a caller. The operation in hand fails, and whatever else
 * was cut short is done again until it works. The lane's thread owns it.
 */
final class Repairs {
    static final Duration DELAY = Duration.ofMillis(20);

    private final Lane lane;
    private final Timer timer;
    private boolean needed;

    /** The operations that have ended, and whose callers could not be told. */
    private @Nullable Extent untold;

    Repairs(Lane lane) {
        this.lane = lane;
        this.timer = lane.reactor.timer(this::run);
    }

    /** It never throws. */
    void onException(Throwable cause) {
        needed = true;
        lane.reactor.report(cause);
        try {
            timer.start(DELAY);
        } catch (RuntimeException | VirtualMachineError | LinkageError _) {
            // The lane's watchdog runs the repairs too.
        }
    }

    /** The exception may have lost one of the operation's parts, so it counts those that are left. */
    void failInHand(Operation operation, int outcome, Throwable cause) {
        onException(cause);
        if (operation.parts > 0) {
            operation.touched |= operation.kind.mutates;
            operation.fail(outcome);
            operation.parts = lane.partsOf(operation) + 1;
            lane.endPart(operation);
        }
    }

    void tellLater(Operation operation, Throwable cause) {
        onException(cause);
        operation.behind = untold;
        untold = operation;
    }

    void run() {
        if (!needed) {
            return;
        }
        needed = false;
        Extent next = untold;
        untold = null;
        while (next != null) {
            Operation operation = next.operation();
            next = operation.behind;
            lane.finish(operation);
        }
        try {
            lane.failBrokenLinks();
            lane.follow(lane.newestRoutes);
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            onException(e);
        }
    }

    void stop() {
        timer.cancel();
    }
}
