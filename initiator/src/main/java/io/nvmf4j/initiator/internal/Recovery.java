package io.nvmf4j.initiator.internal;

import io.nvmf4j.proto.Status;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/**
 * What a lane does with a command that is more than simply done: one that was refused, one that lost its connection, and
 * a flush. Each method takes over the command's part of its operation. The lane's thread owns it.
 */
final class Recovery {
    private static final Duration FIRST_RETRY_DELAY = Duration.ofMillis(20);
    private static final Duration MAX_LINK_POLL = Duration.ofMillis(320);
    private static final int COMMAND_INTERRUPTED = 0x021;

    /** A write that a lost controller may still carry out. */
    private record Doubt(Fence fence, Extent retry) {}

    private final Lane lane;
    private final List<Doubt> doubts = new ArrayList<>();

    Recovery(Lane lane) {
        this.lane = lane;
    }

    void onRefused(Link link, Flight flight, Operation operation, int status) {
        int code = Status.code(status);
        if (code == Status.INVALID_OPCODE && link.doWithout(flight.slot.command.opcode())) {
            lane.putFirst(retryOf(flight, operation, flight.attempts));
            return;
        }
        boolean once = !operation.kind.isRepeatable();
        boolean harmless = leavesDataAlone(code) || once && wasNotRun(code);
        operation.touched |= operation.kind.mutates && !harmless;
        Extent retry = retryOf(flight, operation, flight.attempts + 1);
        boolean retries = Status.mayRetry(status) && retry.attempts < Lane.MAX_ATTEMPTS && (harmless || !once);
        if (retries && Status.isPathError(status)) {
            if (operation.kind == Kind.FLUSH && isAnaError(code)) {
                lane.ledger.onMoved(link.association.cache, operation.flushNumber);
            }
            lane.putFirst(retry);
            distrust(link);
        } else if (retries && isTransient(code)) {
            retryLater(retry);
        } else {
            // Media and internal errors are not retried: a second sync can succeed over the data that the first one
            // lost. For the same reason later flushes must not succeed. An nvmf4j target sees to that itself.
            boolean syncFailed = !harmless && !Status.isPathError(status) && !isTransient(code);
            if (flight.isFlush() && syncFailed && !link.association.isOurs) {
                lane.ledger.onFlushFailed(link.association.cache);
            }
            fail(operation, Outcome.REFUSED | status);
        }
    }

    /** The queue has drained, so the command's memory is safe. The device may not be. */
    void onUnanswered(Link link, Flight flight, Operation operation) {
        Extent retry = retryOf(flight, operation, flight.attempts + 1);
        if (operation.kind.mutates && !flight.isFlush()) {
            operation.touched = true;
            doubts.add(new Doubt(link.association.fence, retry));
        } else {
            resend(retry);
        }
    }

    /** Moves on the writes in doubt whose fence is decided. */
    void releaseFenced() {
        int kept = 0;
        for (int i = 0; i < doubts.size(); i++) {
            Doubt doubt = doubts.get(i);
            Fence.State state = doubt.fence().state();
            if (state == Fence.State.OPEN) {
                doubts.set(kept++, doubt);
            } else if (state == Fence.State.FENCED) {
                resend(doubt.retry());
            } else {
                fail(doubt.retry().operation(), Outcome.UNFENCED);
            }
        }
        while (doubts.size() > kept) { // Unlike removeIf, this cannot run out of memory halfway.
            doubts.removeLast();
        }
    }

    int partsOf(Operation operation) {
        int parts = operation.delayedParts;
        for (int i = 0; i < doubts.size(); i++) {
            parts += doubts.get(i).retry().operation() == operation ? 1 : 0;
        }
        return parts;
    }

    /** A flush goes on to every other controller whose cache this one cannot vouch for. */
    void onFlushed(Link link, Flight flight, Operation operation) {
        CacheLedger.Cache remaining = lane.ledger.onFlushed(link.association.cache, operation.flushNumber);
        if (remaining == null) {
            if (!lane.ledger.losses.vouches(operation.flushNumber)) {
                operation.fail(Outcome.CACHE_LOST);
            }
            lane.endPart(operation);
            return;
        }
        Link other = lane.linkTo(remaining);
        if (other != null) {
            other.flushHere(retryOf(flight, operation, flight.attempts));
        } else if (lane.mayAwaitLink(operation)) {
            // That link is about to be ready, or lost.
            long delayNanos = Math.clamp(operation.waitedNanos, FIRST_RETRY_DELAY.toNanos(), MAX_LINK_POLL.toNanos());
            operation.waitedNanos += delayNanos;
            retryAfter(Duration.ofNanos(delayNanos), retryOf(flight, operation, flight.attempts));
        } else {
            fail(operation, Outcome.NO_PATH);
        }
    }

    private void distrust(Link link) {
        if (!link.suspect) {
            link.suspect = true;
            lane.control.execute(() -> link.association.path.onPathError(link.association));
            lane.reroute();
        }
        lane.failStranded();
    }

    private void resend(Extent retry) {
        if (!retry.operation().kind.isRepeatable()) {
            fail(retry.operation(), Outcome.ANSWER_LOST);
        } else if (retry.attempts < Lane.MAX_ATTEMPTS) {
            lane.putFirst(retry);
        } else {
            fail(retry.operation(), Outcome.TOO_MANY_LOSSES);
        }
    }

    private void retryLater(Extent retry) {
        retryAfter(FIRST_RETRY_DELAY.multipliedBy(1L << retry.attempts - 1), retry);
    }

    private void retryAfter(Duration delay, Extent retry) {
        lane.reactor.after(delay, () -> {
            retry.operation().delayedParts--;
            lane.putFirst(retry);
            lane.reroute();
        });
        retry.operation().delayedParts++;
    }

    private void fail(Operation operation, int outcome) {
        operation.fail(outcome);
        lane.endPart(operation);
    }

    private static Extent retryOf(Flight flight, Operation operation, int attempts) {
        return new Extent.Retry(operation, flight.startBytes, flight.startBytes + flight.lengthBytes, attempts);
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
                    COMMAND_INTERRUPTED -> true;
            default -> false;
        };
    }

    /** Further statuses by which a command that must not run twice is known not to have run. */
    private static boolean wasNotRun(int code) {
        return isAnaError(code)
                || code == Status.NAMESPACE_NOT_READY
                || code == Status.TRANSIENT_TRANSPORT_ERROR
                || code == Status.INVALID_FIELD;
    }

    /** Whether a target gives this status before it touches the storage. */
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
