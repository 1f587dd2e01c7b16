package io.nvmf4j.initiator.internal.multipath;

import io.nvmf4j.core.jfr.FlightEvents;
import io.nvmf4j.initiator.internal.controller.Association;
import io.nvmf4j.initiator.internal.model.PathSnapshot;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Tells the Flight Recorder when a device's I/O moves off a controller. The control reactor owns it. */
final class FailoverRecorder {
    private final List<ControllerPath> paths;
    private List<Association> active = List.of();
    private FlightEvents.@Nullable Failover pending;

    FailoverRecorder(List<ControllerPath> paths) {
        this.paths = paths;
    }

    /** Takes the controllers that now carry I/O, and whether I/O has stopped waiting for one. */
    void update(List<Association> current, boolean failing) {
        for (Association association : active) {
            if (pending == null && !current.contains(association)) {
                PathSnapshot left = paths.get(association.pathIndex).snapshot();
                pending = FlightEvents.failover(
                        left.uri().toString(), left.detail().isEmpty() ? "another path is better" : left.detail());
            }
        }
        active = current;
        if (pending != null && (failing || !current.isEmpty())) {
            Association next = current.isEmpty() ? null : current.getFirst();
            pending.finish(next == null ? null : next.namespace.uri().toString());
            pending = null;
        }
    }

    /** Closing a device starts no failover, but ends one that is in progress. */
    void stop() {
        active = List.of();
        update(active, true);
    }
}
