package io.nvmf4j.initiator;

import io.nvmf4j.initiator.internal.model.Outcome;

/**
 * Explains the status that a {@link CompletionHandler} receives, which holds the same facts as an {@link
 * NvmeException}. A status is a plain value, which any thread may examine at any time.
 */
public final class IoStatus {
    public static final int OK = 0;

    private IoStatus() {}

    public static boolean isOk(int status) {
        return status == OK;
    }

    /** Whether a compare or a compare-and-write found different data. The operation then changed nothing. */
    public static boolean isMismatch(int status) {
        return Outcome.isMismatch(status);
    }

    /** As {@link NvmeException#isReservationConflict}. */
    public static boolean isReservationConflict(int status) {
        return NvmeException.isReservationConflict(nvmeStatus(status));
    }

    /** Whether a failed operation may have changed some of its range, or the reservations. */
    public static boolean mayHaveWritten(int status) {
        return (status & Outcome.MAY_HAVE_WRITTEN) != 0;
    }

    /** The NVMe status as {@code SCT << 8 | SC}, or -1 if the operation failed without one. */
    public static int nvmeStatus(int status) {
        return Outcome.nvmeStatus(status);
    }

    public static String describe(int status) {
        return Outcome.describe(status);
    }

    /**
     * The exception that the blocking and future APIs would give for this failure.
     *
     * @throws IllegalArgumentException if the status is {@link #OK}
     */
    public static NvmeException toException(int status) {
        if (isOk(status)) {
            throw new IllegalArgumentException("the status is OK, so there is no exception for it");
        }
        return Outcome.toException(status, describe(status));
    }

    /** Throws unless the status is {@link #OK}. */
    public static void check(int status) throws NvmeException {
        if (!isOk(status)) {
            throw toException(status);
        }
    }
}
