package io.nvmf4j.initiator.internal.io;

import io.nvmf4j.initiator.internal.model.Outcome;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Status;

/** Combines the completions of a fused Compare and Write, which may come in either order. On the channel's thread. */
final class CompareAndWriteResult {
    /** In place of a status: the command has not ended, or its connection ended before it did. */
    static final int PENDING = -1;

    static final int UNANSWERED = -2;

    private CompareAndWriteResult() {}

    /** Handles the end of one of the two commands, and takes over that command's part of the request. */
    static void onHalf(
            IoChannel channel, IoQueuePair queuePair, CommandTracker tracker, IoRequest request, int status) {
        int other = request.firstHalfStatus;
        request.firstHalfStatus = other == PENDING ? status : PENDING;
        if (other == PENDING) {
            channel.endPart(request);
            return;
        }
        boolean isCompare = tracker.slot.command.fuse() == Command.FUSE_FIRST;
        int compare = isCompare ? status : other;
        int write = isCompare ? other : status;
        if (is(write, Status.SUCCESS)) {
            request.mayHaveWritten = true;
            channel.unflushedWrites.onWritten(queuePair.association.cache);
            if (compare != UNANSWERED && !Status.isSuccess(compare)) { // The target wrote all the same.
                request.fail(Outcome.REFUSED | compare);
            }
            channel.endPart(request);
        } else if (is(compare, Status.COMPARE_FAILURE)) {
            request.fail(Outcome.MISMATCH);
            channel.endPart(request);
        } else if (compare == UNANSWERED || write == UNANSWERED) {
            channel.retries.onUnanswered(queuePair, tracker, request);
        } else {
            boolean writeKnowsWhy = Status.isSuccess(compare) || is(compare, Status.FAILED_FUSED);
            channel.retries.onRefused(queuePair, tracker, request, writeKnowsWhy ? write : compare);
        }
    }

    private static boolean is(int status, int code) {
        return status != UNANSWERED && Status.code(status) == code;
    }
}
