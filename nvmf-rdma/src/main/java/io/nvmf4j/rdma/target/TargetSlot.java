package io.nvmf4j.rdma.target;

import io.nvmf4j.core.transport.Slot;

/** A command at an {@link RdmaTargetQueue}, whose reactor owns it. */
final class TargetSlot extends Slot {
    static final int NO_BUFFER = -1;

    /** The queue's own buffer that holds the capsule until the response. */
    int buffer = NO_BUFFER;

    /** The buffer of a shared receive queue that holds the in-capsule data instead. */
    int sharedBuffer = NO_BUFFER;

    /** Whether the target has the command, and may fetch its data or respond. */
    boolean withTarget;

    boolean fetching;

    /** Whether the response has data before it. */
    boolean withData;

    TargetSlot(int index) {
        super(index);
    }
}
