package io.nvmf4j.initiator;

/**
 * The connection was lost, and no path came back within the time that the {@link Options} allow; or it took with it the
 * answer to a command that must not be sent twice.
 */
public final class ConnectionLostException extends NvmeException {
    private static final long serialVersionUID = 1;

    private final boolean outcomeUnknown;

    public ConnectionLostException(String message, boolean mayHaveWritten, boolean outcomeUnknown) {
        super(message, -1, mayHaveWritten);
        this.outcomeUnknown = outcomeUnknown;
    }

    /** Whether the write could not be fenced, so that it may still land, even over a later write to the same blocks. */
    public boolean outcomeUnknown() {
        return outcomeUnknown;
    }
}
