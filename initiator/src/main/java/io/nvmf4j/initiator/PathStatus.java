package io.nvmf4j.initiator;

import io.nvmf4j.initiator.internal.model.PathSnapshot;
import java.net.URI;

/** One path to a device at one moment. Immutable. */
public sealed interface PathStatus permits PathSnapshot {
    URI uri();

    State state();

    /** Why the path is in this state, in words. It is empty while the path is usable. */
    String detail();

    /** What a path can do. */
    enum State {
        /** Connected and preferred. A target without Asymmetric Namespace Access has only such paths. */
        OPTIMIZED,

        /** Connected, and used when no optimized path is. */
        NON_OPTIMIZED,

        /** Connected, but the target does not serve the namespace here for now. */
        INACCESSIBLE,

        /** Not connected, and being tried again. */
        RECONNECTING,

        /** Given up for as long as this device is open. */
        FAILED
    }
}
