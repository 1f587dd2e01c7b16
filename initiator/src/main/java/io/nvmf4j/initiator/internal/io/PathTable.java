package io.nvmf4j.initiator.internal.io;

import io.nvmf4j.initiator.internal.controller.Association;
import java.util.List;
import java.util.stream.Stream;

/**
 * The controllers that a device's channels may use, in the order of their paths. Immutable.
 *
 * @param failsFast whether a request that finds no usable path fails, instead of waiting for one
 */
public record PathTable(List<Association> optimized, List<Association> nonOptimized, boolean failsFast) {
    static final PathTable NONE = new PathTable(List.of(), List.of(), false);

    /** The smallest number of I/O queues that any of these controllers has for the shared channels. */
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
