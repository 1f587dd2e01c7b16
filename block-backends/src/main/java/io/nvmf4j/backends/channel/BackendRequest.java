package io.nvmf4j.backends.channel;

import io.nvmf4j.core.memory.Span;
import io.nvmf4j.core.reactor.Handoff;
import org.jspecify.annotations.Nullable;

/**
 * One operation on a backend, preallocated by the target. It and its data are the channel's from submit until
 * {@link #onComplete}. The target has checked the range, the alignment and the right to write.
 */
public abstract class BackendRequest extends Handoff.Node {
    public enum Operation {
        READ,
        WRITE,
        FLUSH,
        DISCARD,
        WRITE_ZEROES
    }

    public Operation operation = Operation.FLUSH;
    public long offsetBytes;
    public long lengthBytes;

    /** For a write or write-zeroes: complete only once it is durable. */
    public boolean durable;

    /** For a read or write: page-aligned memory of {@link #lengthBytes}. */
    public final Span data = new Span();

    /** For the channel's own waiting lines. */
    public @Nullable BackendRequest nextInQueue;

    /** For the channel's own use, such as the progress of a short transfer or an error on its way back. */
    public long channelState;

    /** The channel that a worker thread returns the request to. */
    public @Nullable BackendChannel origin;

    /** Called exactly once, on the channel's reactor, never inside submit, with 0 or a positive error number. */
    public abstract void onComplete(int errno);
}
