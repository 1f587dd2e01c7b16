package io.nvmf4j.target;

import io.nvmf4j.proto.admin.AnaLog;

/** How well a listener reaches a group of namespaces (Asymmetric Namespace Access). Hosts choose their path by it. */
public enum AnaState {
    /** Hosts prefer this path. Every group starts so. */
    OPTIMIZED(AnaLog.OPTIMIZED),
    /** Hosts use this path when they have no optimized one. */
    NON_OPTIMIZED(AnaLog.NON_OPTIMIZED),
    /** I/O is refused on this path for now. */
    INACCESSIBLE(AnaLog.INACCESSIBLE),
    /** I/O is refused on this path for good. */
    PERSISTENT_LOSS(AnaLog.PERSISTENT_LOSS),
    /** Between two states. Linux resets a controller that stays so for 20 seconds. */
    CHANGE(AnaLog.CHANGING);

    final int code;

    AnaState(int code) {
        this.code = code;
    }
}
