package io.nvmf4j.target.engine;

import static io.nvmf4j.proto.Status.DO_NOT_RETRY;
import static io.nvmf4j.proto.Status.SUCCESS;

import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Io;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import java.time.Duration;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Joins one queue's fused Compare and Write commands, in the order in which they arrive and whenever their data does. The
 * queue's reactor owns it. One half of a pair is always parked: first the Compare gets its data, and then the Write
 * runs for both.
 */
final class FusedPairs {
    /** A lone first half keeps its namespace open, so it may not wait for ever. */
    static final Duration PATIENCE = Duration.ofSeconds(10);

    private final IoQueue queue;
    private final Timer timer;
    private @Nullable Request lone;
    private int loneStatus;

    FusedPairs(IoQueue queue) {
        this.queue = queue;
        this.timer = queue.lane.reactor.timer(this::giveUpLone);
    }

    boolean awaitsSecond() {
        return lone != null;
    }

    /** Looks at a command that is fused or follows a first half. Returns false if it is an ordinary one. */
    boolean take(Request request, int status) {
        Command command = request.slot.command;
        Request first = lone;
        if (first != null && command.fuse() == Command.FUSE_SECOND) {
            takeLone();
            join(first, loneStatus, request, status);
            return true;
        }
        giveUpLone();
        if (command.fuse() == Command.FUSE_FIRST && command.opcode() == Opcode.COMPARE) {
            request.state = Request.State.PARKED;
            lone = request;
            loneStatus = status;
            timer.start(PATIENCE);
        } else if (command.fuse() != 0) {
            boolean second = command.fuse() == Command.FUSE_SECOND;
            queue.respond(request, (second ? Status.MISSING_FUSED : Status.INVALID_FIELD) | DO_NOT_RETRY, 0);
        }
        return command.fuse() != 0;
    }

    /** The Compare has its data, which stays where it is until the pair is answered. */
    void handOver(Request compare) {
        Request write = Objects.requireNonNull(compare.partner);
        compare.state = Request.State.PARKED;
        if (queue.pool.handOver(compare, write)) {
            queue.onBuffer(write);
        } else {
            queue.proceed(write);
        }
    }

    /** Answers both halves, with the status that one of them came to. */
    void answer(Request request, int status) {
        Request partner = Objects.requireNonNull(request.partner);
        forget(request);
        boolean isFirst = request.slot.command.fuse() == Command.FUSE_FIRST;
        Request compare = isFirst ? request : partner;
        Request write = isFirst ? partner : request;
        int code = Status.code(status);
        if (isFirst || code == Status.COMPARE_FAILURE || code == Status.UNRECOVERED_READ_ERROR) {
            respond(compare, status, write, SUCCESS);
        } else if (code == SUCCESS || code == Status.WRITE_FAULT || code == Status.CAPACITY_EXCEEDED) {
            queue.respond(compare, SUCCESS, 0);
            queue.respond(write, status, 0);
        } else {
            respond(compare, SUCCESS, write, status);
        }
    }

    /** Parts a command from its other half, or from the wait for it. */
    void forget(Request request) {
        if (request == lone) {
            takeLone();
        } else if (request.partner != null) {
            request.partner.partner = null;
            request.partner = null;
        }
    }

    private void join(Request compare, int compareStatus, Request write, int writeStatus) {
        Command first = compare.slot.command;
        Command second = write.slot.command;
        if (second.opcode() != Opcode.WRITE
                || second.nsid() != first.nsid()
                || Io.firstBlock(second) != Io.firstBlock(first)
                || Io.blockCount(second) != Io.blockCount(first)) {
            respond(compare, Status.INVALID_FIELD | DO_NOT_RETRY, write, Status.INVALID_FIELD | DO_NOT_RETRY);
        } else if (compareStatus != SUCCESS || writeStatus != SUCCESS) {
            respond(compare, compareStatus, write, writeStatus);
        } else if (Io.blockCount(first) > 1) {
            respond(compare, Status.ATOMIC_UNIT_EXCEEDED | DO_NOT_RETRY, write, SUCCESS);
        } else if (compare.namespace != write.namespace) { // It was replaced between the two.
            respond(compare, Status.NAMESPACE_NOT_READY, write, SUCCESS);
        } else {
            compare.partner = write;
            write.partner = compare;
            write.composite = true;
            write.state = Request.State.PARKED;
            queue.pace(compare);
        }
    }

    /** Fails both halves. One that has no failure of its own fails for the other's. */
    private void respond(Request compare, int compareStatus, Request write, int writeStatus) {
        int forPartner = Status.FAILED_FUSED | (compareStatus | writeStatus) & DO_NOT_RETRY;
        queue.respond(compare, compareStatus != SUCCESS ? compareStatus : forPartner, 0);
        queue.respond(write, writeStatus != SUCCESS ? writeStatus : forPartner, 0);
    }

    private void giveUpLone() {
        Request first = lone;
        if (first != null) {
            takeLone();
            queue.respond(first, loneStatus != SUCCESS ? loneStatus : Status.MISSING_FUSED | DO_NOT_RETRY, 0);
        }
    }

    private void takeLone() {
        lone = null;
        timer.cancel();
    }
}
