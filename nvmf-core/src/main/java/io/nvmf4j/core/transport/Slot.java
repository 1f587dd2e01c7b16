package io.nvmf4j.core.transport;

import io.nvmf4j.core.memory.Span;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Completion;

/**
 * One command with its data and its completion. A transport preallocates its slots, and may extend this class with its
 * own state. The queue's thread owns it. The host and the target keep their own state for the command in an array,
 * under the same index.
 */
public class Slot {
    public final int index;
    public final Command command = new Command();
    public final Completion completion = new Completion();

    /** The command's data in local memory; empty when it has none, or has no buffer yet. */
    public final Span data = new Span();

    /** At a target: the length that the command's SGL describes, at most {@link Integer#MAX_VALUE}. */
    public int describedBytes;

    /**
     * At a target: success, or the status for an invalid SGL or a data digest error, with which the command must fail.
     * An SGL error has Do Not Retry set.
     */
    public int transportStatus;

    public Slot(int index) {
        this.index = index;
    }
}
