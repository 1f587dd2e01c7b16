package io.nvmf4j.initiator.internal.io;

import io.nvmf4j.initiator.internal.controller.Association;
import java.util.List;
import java.util.stream.Stream;

/**
 * What the control reactor tells the lanes of a device. Immutable.
 *
 * @param optimized the preferred controllers, in the order of their paths
 * @param failing whether operations that find no usable path fail, rather than wait for one
 */
public record PathTable(List<Association> optimized, List<Association> nonOptimized, boolean failsFast) {
    static final PathTable NONE = new PathTable(List.of(), List.of(), false);

    /** The least that any of these controllers has for the shared lanes. */
    public int fewestQueues() {
        return usable().mapToInt(association -> association.sharedQueues).min().orElse(Integer.MAX_VALUE);
    }

    public Stream<Association> usable() {
        return Stream.concat(optimized.stream(), nonOptimized.stream());
    }

    boolean hasUsable() {
        return !optimized.isEmpty() || !nonOptimized.isEmpty();
    }
}
