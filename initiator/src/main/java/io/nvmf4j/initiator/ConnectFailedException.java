package io.nvmf4j.initiator;

/** Connecting failed, or one of its stages passed its deadline. */
public final class ConnectFailedException extends NvmeException {
    private static final long serialVersionUID = 1;

    private final String stage;

    /** The status is -1 if the target gave none. */
    public ConnectFailedException(String message, String stage, int nvmeStatus) {
        super(message, nvmeStatus, false);
        this.stage = stage;
    }

    /** The stage that failed, in words, such as {@code identifying the controller}. */
    public String stage() {
        return stage;
    }
}
