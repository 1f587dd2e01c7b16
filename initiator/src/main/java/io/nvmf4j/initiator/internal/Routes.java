package io.nvmf4j.initiator.internal;

import java.util.List;

/**
 * What the control reactor tells the lanes of a device. Immutable.
 *
 * @param optimized the preferred controllers, in the order of their paths
 * @param failing whether operations that find no usable path fail, rather than wait for one
 */
record Routes(List<Association> optimized, List<Association> nonOptimized, boolean failing) {
    static final Routes NONE = new Routes(List.of(), List.of(), false);

    boolean hasUsable() {
        return !optimized.isEmpty() || !nonOptimized.isEmpty();
    }
}
