package io.nvmf4j.target.internal.queue;

import io.nvmf4j.proto.Status;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * The answer to a control-path command.
 *
 * @param data what the host reads; zeroes follow it up to the length of the transfer
 */
public record Reply(int status, long result, @Nullable MemorySegment data) {
    public static final Reply OK = of(0);

    public static Reply of(long result) {
        return new Reply(Status.SUCCESS, result, null);
    }

    public static Reply of(MemorySegment data) {
        return new Reply(Status.SUCCESS, 0, data);
    }

    /** A failure with Do Not Retry set. */
    public static Reply refuse(int status) {
        return refuse(status, 0);
    }

    public static Reply refuse(int status, long result) {
        return new Reply(status | Status.DO_NOT_RETRY, result, null);
    }

    /** A failure that the host may retry. */
    public static Reply tryLater(int status) {
        return new Reply(status, 0, null);
    }
}
