package io.nvmf4j.initiator;

/** The target answered a command with an error. The device stays usable. */
public final class CommandFailedException extends NvmeException {
    private static final long serialVersionUID = 1;

    public CommandFailedException(String message, int nvmeStatus, boolean mayHaveWritten) {
        super(message, nvmeStatus, mayHaveWritten);
    }
}
