package io.nvmf4j.initiator.internal;

import java.util.List;
import java.util.stream.Stream;

/**
 * What the control reactor tells the lanes of a device. Immutable.
 *
 * @param optimized the preferred controllers, in the order of their paths
 * @param failing whether operations that find no usable path fail, rather than wait for one
 */
record Routes(List<Association> optimized, List<Association> nonOptimized, boolean failing) {
    static final Routes NONE = new Routes(List.of(), List.of(), false);

    /** The least that any of these controllers has for the shared lanes. */
    int fewestQueues() {
        return usable().mapToInt(association -> association.sharedQueues).min().orElse(Integer.MAX_VALUE);
    }

    Stream<Association> usable() {
        return Stream.concat(optimized.stream(), nonOptimized.stream());
    }

    boolean hasUsable() {
        return !optimized.isEmpty() || !nonOptimized.isEmpty();
    }
}
