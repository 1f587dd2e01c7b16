package io.nvmf4j.core.transport;

import io.nvmf4j.core.memory.Span;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Completion;

/**
 * One command with its data and completion, preallocated by a transport, which may extend it with its own state. The
 * queue's thread owns it. Each end keeps its state for the command in an array under the same index.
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
     * At a target: success, or the status that the command must fail with because of its SGL or its data digest. Unless
     * that is transient it includes Do Not Retry.
     */
    public int transportStatus;

    public Slot(int index) {
        this.index = index;
    }
}
