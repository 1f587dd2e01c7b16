package io.nvmf4j.initiator.internal.model;

import io.nvmf4j.initiator.CacheLostException;
import io.nvmf4j.initiator.CommandFailedException;
import io.nvmf4j.initiator.ConnectionLostException;
import io.nvmf4j.initiator.NvmeException;
import io.nvmf4j.proto.Status;

/** How a request ended, as one int: 0, or a reason with a flag and perhaps the NVMe status in the low 16 bits. */
public final class Outcome {
    public static final int MAY_HAVE_WRITTEN = 1 << 20;

    public static final int OK = 0;
    public static final int REFUSED = 1 << 16;
    public static final int NO_PATH = 2 << 16;
    public static final int TOO_MANY_LOSSES = 3 << 16;
    public static final int UNFENCED = 4 << 16;
    public static final int CACHE_LOST = 5 << 16;
    public static final int INTERRUPTED = 6 << 16;
    public static final int BUFFER_CLOSED = 7 << 16;
    public static final int ANSWER_LOST = 8 << 16;
    public static final int UNSUPPORTED = 9 << 16;
    public static final int INTERNAL_ERROR = 10 << 16;
    public static final int MISMATCH = REFUSED | Status.COMPARE_FAILURE;

    /** How often a command is sent before its request fails. */
    public static final int MAX_ATTEMPTS = 6;

    private static final int REASON_MASK = 0xF << 16;
    private static final int STATUS_MASK = 0xFFFF;

    private Outcome() {}

    public static int reason(int outcome) {
        return outcome & REASON_MASK;
    }

    /** Keeps the first failure, unless the second says that a write may still land. A caller must not miss that. */
    public static int merge(int first, int second) {
        return (first == OK || reason(second) == UNFENCED ? second : first) | (first | second) & MAY_HAVE_WRITTEN;
    }

    public static int nvmeStatus(int outcome) {
        return outcome == OK || reason(outcome) == REFUSED ? Status.code(outcome) : -1;
    }

    public static boolean isMismatch(int outcome) {
        return nvmeStatus(outcome) == Status.COMPARE_FAILURE && (outcome & MAY_HAVE_WRITTEN) == 0;
    }

    /** Whether a caller gets an exception, rather than a result. */
    public static boolean isFailure(IoType type, int outcome) {
        return outcome != OK && !(type.compares() && isMismatch(outcome));
    }

    public static String describe(int outcome) {
        String text = switch (reason(outcome)) {
            case OK -> "success";
            case REFUSED -> "the target answered " + Status.describe(outcome & STATUS_MASK);
            case NO_PATH -> "the connection was lost, and no path to the namespace is usable";
            case TOO_MANY_LOSSES -> "the connection was lost on each of " + MAX_ATTEMPTS + " attempts";
            case UNFENCED ->
                "the connection was lost, and the outcome is unknown: the write could not be fenced and may still land";
            case CACHE_LOST ->
                "the target may have lost its cache: write again whatever was written since the last successful"
                        + " flush. Flushes fail until the program calls acknowledgeCacheLoss()";
            case INTERRUPTED -> "interrupted while waiting";
            case BUFFER_CLOSED -> "the buffer was being closed by another thread";
            case ANSWER_LOST ->
                "the connection was lost before the answer came, and the command is not sent twice: it has either"
                        + " taken effect or never will, so look at the device to see which";
            case UNSUPPORTED -> "the target does not support it, or the queue is too small for it";
            case INTERNAL_ERROR -> "an internal error in the host, such as a full heap: the log has its cause";
            default -> "unknown status 0x" + Integer.toHexString(outcome);
        };
        return (outcome & MAY_HAVE_WRITTEN) != 0 && reason(outcome) != ANSWER_LOST
                ? text + "; some of the range may have been written"
                : text;
    }

    public static NvmeException toException(int outcome, String message) {
        boolean mayHaveWritten = (outcome & MAY_HAVE_WRITTEN) != 0;
        return switch (reason(outcome)) {
            case NO_PATH, TOO_MANY_LOSSES, UNFENCED, ANSWER_LOST ->
                new ConnectionLostException(message, mayHaveWritten, reason(outcome) == UNFENCED);
            case CACHE_LOST -> new CacheLostException(message);
            default -> new CommandFailedException(message, nvmeStatus(outcome), mayHaveWritten);
        };
    }
}
