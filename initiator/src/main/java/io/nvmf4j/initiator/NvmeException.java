package io.nvmf4j.initiator;

import io.nvmf4j.proto.Status;
import java.io.IOException;
import java.util.OptionalInt;

/** A failure of a device, or of connecting to one. Its message gives the NVMe status in words. */
public sealed class NvmeException extends IOException
        permits CacheLostException, CommandFailedException, ConnectFailedException, ConnectionLostException {
    private static final long serialVersionUID = 1;

    private final int nvmeStatus;
    private final boolean mayHaveWritten;

    NvmeException(String message, int nvmeStatus, boolean mayHaveWritten) {
        super(message);
        this.nvmeStatus = nvmeStatus;
        this.mayHaveWritten = mayHaveWritten;
    }

    /** The NVMe status as {@code SCT << 8 | SC}, if the target gave one. */
    public OptionalInt nvmeStatus() {
        return nvmeStatus < 0 ? OptionalInt.empty() : OptionalInt.of(nvmeStatus);
    }

    /** Whether a reservation or a wrong key prevented the command, or another host preempted and aborted it. */
    public boolean isReservationConflict() {
        return isReservationConflict(nvmeStatus);
    }

    static boolean isReservationConflict(int nvmeStatus) {
        return nvmeStatus == Status.RESERVATION_CONFLICT || nvmeStatus == Status.PREEMPTED_AND_ABORTED;
    }

    /** Whether the failed operation may have changed some of its range, or the reservations. */
    public boolean mayHaveWritten() {
        return mayHaveWritten;
    }
}
