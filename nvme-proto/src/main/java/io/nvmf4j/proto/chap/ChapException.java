package io.nvmf4j.proto.chap;

/** A faulty message, which ends the authentication. The text calls the peer "it", and holds nothing secret. */
public final class ChapException extends Exception {
    private static final long serialVersionUID = 1;

    /** The {@link Reason} to give the peer. */
    public final int reason;

    public ChapException(int reason, String message) {
        super(message);
        this.reason = reason;
    }
}
