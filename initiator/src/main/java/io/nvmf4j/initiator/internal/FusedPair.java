package io.nvmf4j.initiator.internal;

import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Status;

/** Makes one result of the two commands of a compare-and-write, which may end in either order. On the lane's thread. */
final class FusedPair {
    /** In place of a status: the half has not ended, or its connection ended first. */
    static final int PENDING = -1;

    static final int UNANSWERED = -2;

    private FusedPair() {}

    /** Takes over the half's part of its operation. */
    static void onHalf(Lane lane, Link link, Flight flight, Operation operation, int status) {
        int other = operation.firstHalfStatus;
        operation.firstHalfStatus = other == PENDING ? status : PENDING;
        if (other == PENDING) {
            lane.endPart(operation);
            return;
        }
        boolean isCompare = flight.slot.command.fuse() == Command.FUSE_FIRST;
        int compare = isCompare ? status : other;
        int write = isCompare ? other : status;
        if (is(write, Status.SUCCESS)) {
            operation.touched = true;
            lane.ledger.onWritten(link.association.cache);
            if (compare != UNANSWERED && !Status.isSuccess(compare)) { // A target that wrote all the same.
                operation.fail(Outcome.REFUSED | compare);
            }
            lane.endPart(operation);
        } else if (is(compare, Status.COMPARE_FAILURE)) {
            operation.fail(Outcome.MISMATCH);
            lane.endPart(operation);
        } else if (compare == UNANSWERED || write == UNANSWERED) {
            lane.recovery.onUnanswered(link, flight, operation);
        } else {
            boolean writeKnowsWhy = Status.isSuccess(compare) || is(compare, Status.FAILED_FUSED);
            lane.recovery.onRefused(link, flight, operation, writeKnowsWhy ? write : compare);
        }
    }

    private static boolean is(int status, int code) {
        return status != UNANSWERED && Status.code(status) == code;
    }
}
