package io.nvmf4j.target.engine;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What keeps the hosts of one namespace out of each other's way. A namespace that replaces another on the same backend
 * inherits it, since commands of both run for a while.
 *
 * @param gates one for each lane
 */
record Sharing(List<Gate> gates, Reservations reservations) {
    /** It may block. */
    static Sharing load(
            NamespaceSpec spec, List<ServedNamespace> before, @Nullable Path stateDirectory, Registry registry)
            throws IOException {
        ServedNamespace old = before.stream()
                .filter(candidate -> candidate.spec.backend().equals(spec.backend()))
                .findFirst()
                .orElse(null);
        boolean sameReservations = old != null
                && old.spec.ids().equals(spec.ids())
                && old.spec.policy().reservations() == spec.policy().reservations();
        List<Gate> gates = old != null
                ? old.sharing.gates()
                : registry.lanes.stream().map(Gate::new).toList();
        return new Sharing(
                gates,
                old != null && sameReservations
                        ? old.sharing.reservations()
                        : Reservations.load(spec, stateDirectory, gates, registry));
    }
}
