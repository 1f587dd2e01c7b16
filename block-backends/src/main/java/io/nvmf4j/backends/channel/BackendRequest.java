package io.nvmf4j.backends.channel;

import io.nvmf4j.core.memory.Span;
import io.nvmf4j.core.reactor.Handoff;
import org.jspecify.annotations.Nullable;

/**
 * One operation on a backend, preallocated by the target. The channel owns the request and its data from submit until
 * {@link #onComplete}. The target has already checked the range, the alignment and the right to write.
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

    /** The link in a {@link RequestQueue}. */
    @Nullable
    BackendRequest nextInQueue;

    /** For the channel's own use, such as the bytes transferred so far, a sync ticket, or the errno to complete with. */
    public long channelState;

    /** The channel that a worker thread returns the request to. */
    public @Nullable BackendChannel origin;

    /** Whether a flush must follow the operation before it completes. */
    public final boolean needsSync() {
        return durable && (operation == Operation.WRITE || operation == Operation.WRITE_ZEROES);
    }

    /** Called exactly once, on the channel's reactor and never inside submit, with 0 or a positive errno. */
    public abstract void onComplete(int errno);
}
