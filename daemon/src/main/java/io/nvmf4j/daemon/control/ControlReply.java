package io.nvmf4j.daemon.control;

import java.util.List;

/** The answer to a control request: how it ended, and the lines for standard output and standard error. */
public record ControlReply(Status status, List<String> out, List<String> err) {
    /** The socket carries the ordinal, so the order must not change. */
    public enum Status {
        OK,
        FAILED,
        /** The request was refused, and nothing was changed. */
        REFUSED
    }
}
