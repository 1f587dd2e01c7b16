package io.nvmf4j.initiator;

/**
 * The connection was lost, and no path came back within the time that the {@link Options} allow. It is also thrown if
 * the response to a command that must not be sent twice was lost with the connection.
 */
public final class ConnectionLostException extends NvmeException {
    private static final long serialVersionUID = 1;

    private final boolean outcomeUnknown;

    public ConnectionLostException(String message, boolean mayHaveWritten, boolean outcomeUnknown) {
        super(message, -1, mayHaveWritten);
        this.outcomeUnknown = outcomeUnknown;
    }

    /** Whether the write may still land, even over a later write to the same blocks, because it could not be fenced. */
    public boolean outcomeUnknown() {
        return outcomeUnknown;
    }
}
