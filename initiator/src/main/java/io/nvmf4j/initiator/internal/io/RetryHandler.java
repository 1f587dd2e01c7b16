package io.nvmf4j.initiator.internal.io;

import io.nvmf4j.initiator.internal.controller.Fence;
import io.nvmf4j.initiator.internal.model.IoType;
import io.nvmf4j.initiator.internal.model.Outcome;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Status;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/**
 * Decides what follows an error status, a lost connection, a Flush or a fused command: a retry, a wait for the fence,
 * or the request's end. Each {@code on} method takes over the command's part of its request. The channel's thread owns
 * it.
 */
final class RetryHandler {
    /** In place of a status: the command's connection ended before the command did. */
    static final int UNANSWERED = -2;

    private static final Duration FIRST_DELAY = Duration.ofMillis(20);
    private static final Duration MAX_FLUSH_DELAY = Duration.ofMillis(320);

    /** A write that a lost controller may still carry out. */
    private record WriteInDoubt(Fence fence, Extent retry) {}

    private final IoChannel channel;
    private final List<WriteInDoubt> writesInDoubt = new ArrayList<>();

    RetryHandler(IoChannel channel) {
        this.channel = channel;
    }

    void onRefused(IoQueuePair queuePair, CommandTracker tracker, IoRequest request, int status) {
        int code = Status.code(status);
        if (code == Status.INVALID_OPCODE && queuePair.commands.stopUsing(tracker.slot.command.opcode())) {
            channel.putFirst(retryOf(tracker, request, tracker.attempts));
            return;
        }
        if (code == Status.COMMAND_SEQUENCE_ERROR && queuePair.association.isLost()) {
            // The fence has reset the controller, which then refuses whatever its other queues still carry.
            onUnanswered(queuePair, tracker, request);
            return;
        }
        boolean atMostOnce = !request.type.isRepeatable();
        boolean harmless = leavesDataAlone(code) || atMostOnce && wasNotRun(code);
        request.mayHaveWritten |= request.type.mutates && !harmless;
        Extent retry = retryOf(tracker, request, tracker.attempts + 1);
        boolean retries = Status.mayRetry(status) && retry.attempts < Outcome.MAX_ATTEMPTS && (harmless || !atMostOnce);
        if (retries && Status.isPathError(status)) {
            if (request.type == IoType.FLUSH && isAnaError(code)) {
                channel.unflushedWrites.onMoved(queuePair.association.cache, request.flushNumber);
            }
            channel.putFirst(retry);
            avoidPath(queuePair);
        } else if (retries && isTransient(code)) {
            retryAfter(FIRST_DELAY.multipliedBy(1L << retry.attempts - 1), retry);
        } else {
            // Media and internal errors are not retried: a second flush can succeed although the first one lost data.
            // For the same reason later flushes must fail. An nvmf4j target makes them fail itself.
            boolean syncFailed = !harmless && !Status.isPathError(status) && !isTransient(code);
            if (tracker.isFlush() && syncFailed && !queuePair.association.isNvmf4j) {
                channel.unflushedWrites.onFlushFailed(queuePair.association.cache);
            }
            fail(request, Outcome.REFUSED | status);
        }
    }

    /** The queue has drained, so the target cannot touch the command's memory. But a write may still reach the disk. */
    void onUnanswered(IoQueuePair queuePair, CommandTracker tracker, IoRequest request) {
        Extent retry = retryOf(tracker, request, tracker.attempts + 1);
        if (request.type.mutates && !tracker.isFlush()) {
            request.mayHaveWritten = true;
            writesInDoubt.add(new WriteInDoubt(queuePair.association.fence, retry));
        } else {
            resend(retry);
        }
    }

    /** Combines the statuses of a fused Compare and Write, whose two commands may end in either order. */
    void onFusedCommand(IoQueuePair queuePair, CommandTracker tracker, IoRequest request, int status) {
        int other = request.firstFusedStatus;
        request.firstFusedStatus = other == IoRequest.PENDING ? status : IoRequest.PENDING;
        if (other == IoRequest.PENDING) {
            channel.endPart(request);
            return;
        }
        boolean isCompare = tracker.slot.command.fuse() == Command.FUSE_FIRST;
        int compare = isCompare ? status : other;
        int write = isCompare ? other : status;
        if (hasCode(write, Status.SUCCESS)) {
            request.mayHaveWritten = true;
            channel.unflushedWrites.onWritten(queuePair.association.cache);
            if (compare != UNANSWERED && !Status.isSuccess(compare)) { // The target wrote all the same.
                request.fail(Outcome.REFUSED | compare);
            }
            channel.endPart(request);
        } else if (hasCode(compare, Status.COMPARE_FAILURE)) {
            fail(request, Outcome.MISMATCH);
        } else if (compare == UNANSWERED || write == UNANSWERED) {
            onUnanswered(queuePair, tracker, request);
        } else {
            boolean writeHasCause = Status.isSuccess(compare) || hasCode(compare, Status.FAILED_FUSED);
            onRefused(queuePair, tracker, request, writeHasCause ? write : compare);
        }
    }

    /** Retries or fails the writes in doubt whose fence has been decided. */
    void releaseFenced() {
        int kept = 0;
        for (int i = 0; i < writesInDoubt.size(); i++) {
            WriteInDoubt write = writesInDoubt.get(i);
            Fence.State state = write.fence().state();
            if (state == Fence.State.MAY_STILL_WRITE) {
                writesInDoubt.set(kept++, write);
            } else if (state == Fence.State.FENCED) {
                resend(write.retry());
            } else {
                fail(write.retry().request(), Outcome.UNFENCED);
            }
        }
        while (writesInDoubt.size() > kept) { // Unlike removeIf, this cannot run out of memory halfway.
            writesInDoubt.removeLast();
        }
    }

    int partsOf(IoRequest request) {
        int parts = request.delayedParts;
        for (int i = 0; i < writesInDoubt.size(); i++) {
            parts += writesInDoubt.get(i).retry().request() == request ? 1 : 0;
        }
        return parts;
    }

    /** A flush goes on to each other controller with unflushed writes that this controller's Flush did not cover. */
    void onFlushed(IoQueuePair queuePair, CommandTracker tracker, IoRequest request) {
        var remaining = channel.unflushedWrites.onFlushed(queuePair.association.cache, request.flushNumber);
        if (remaining == null) {
            if (!channel.unflushedWrites.allowsFlush(request.flushNumber)) {
                request.fail(Outcome.CACHE_LOST);
            }
            channel.endPart(request);
            return;
        }
        for (int i = 0; i < channel.queuePairs.size(); i++) {
            IoQueuePair other = channel.queuePairs.get(i);
            if (other.isReady() && other.association.cache == remaining) { // Whatever its ANA state is.
                other.flushHere(retryOf(tracker, request, tracker.attempts));
                return;
            }
        }
        if (channel.mayAwaitQueuePair(request)) { // The queue pair is about to be ready, or its controller to be lost.
            long delayNanos = Math.clamp(request.waitedNanos, FIRST_DELAY.toNanos(), MAX_FLUSH_DELAY.toNanos());
            request.waitedNanos += delayNanos;
            retryAfter(Duration.ofNanos(delayNanos), retryOf(tracker, request, tracker.attempts));
        } else {
            fail(request, Outcome.NO_PATH);
        }
    }

    private void avoidPath(IoQueuePair queuePair) {
        if (!queuePair.hasPathError) {
            queuePair.hasPathError = true;
            channel.control.execute(() -> queuePair.association.listener.onPathError(queuePair.association));
            channel.reroute();
        }
        channel.failIfNoPath();
    }

    private void resend(Extent retry) {
        if (!retry.request().type.isRepeatable()) {
            fail(retry.request(), Outcome.ANSWER_LOST);
        } else if (retry.attempts < Outcome.MAX_ATTEMPTS) {
            channel.putFirst(retry);
        } else {
            fail(retry.request(), Outcome.TOO_MANY_LOSSES);
        }
    }

    private void retryAfter(Duration delay, Extent retry) {
        channel.reactor.after(delay, () -> {
            retry.request().delayedParts--;
            channel.putFirst(retry);
            channel.reroute();
        });
        retry.request().delayedParts++;
    }

    private void fail(IoRequest request, int outcome) {
        request.fail(outcome);
        channel.endPart(request);
    }

    private static Extent retryOf(CommandTracker tracker, IoRequest request, int attempts) {
        return new Extent.Retry(request, tracker.startBytes, tracker.startBytes + tracker.lengthBytes, attempts);
    }

    private static boolean hasCode(int status, int code) {
        return status != UNANSWERED && Status.code(status) == code;
    }

    private static boolean isAnaError(int code) {
        return code == Status.ANA_INACCESSIBLE || code == Status.ANA_PERSISTENT_LOSS || code == Status.ANA_TRANSITION;
    }

    private static boolean isTransient(int code) {
        return switch (code) {
            case Status.TRANSIENT_TRANSPORT_ERROR,
                    Status.NAMESPACE_NOT_READY,
                    Status.ABORT_REQUESTED,
                    Status.ABORTED_QUEUE_DELETED,
                    Status.KEEP_ALIVE_EXPIRED,
                    Status.COMMAND_INTERRUPTED -> true;
            default -> false;
        };
    }

    /** More statuses which prove that a command did not run. They matter only for commands that must not run twice. */
    private static boolean wasNotRun(int code) {
        return isAnaError(code)
                || code == Status.NAMESPACE_NOT_READY
                || code == Status.TRANSIENT_TRANSPORT_ERROR
                || code == Status.INVALID_FIELD;
    }

    /** Whether a target returns this status before it touches the storage. */
    private static boolean leavesDataAlone(int code) {
        return switch (code) {
            case Status.INVALID_OPCODE,
                    Status.INVALID_NAMESPACE,
                    Status.WRITE_PROTECTED,
                    Status.LBA_OUT_OF_RANGE,
                    Status.COMPARE_FAILURE,
                    Status.MISSING_FUSED,
                    Status.ATOMIC_UNIT_EXCEEDED,
                    Status.HOST_ID_NOT_INITIALIZED,
                    Status.RESERVATION_CONFLICT -> true;
            default -> false;
        };
    }
}
