package io.nvmf4j.target.internal.nvm;

import static io.nvmf4j.proto.Status.DO_NOT_RETRY;
import static io.nvmf4j.proto.Status.SUCCESS;

import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.nvm.Io;
import java.time.Duration;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Pairs one queue's fused Compare and Write commands by their order of arrival, whenever their data arrives. The
 * queue's reactor owns it. One command of a pair is always parked: the Write while the Compare gets its data, and then
 * the Compare while the Write executes for both.
 */
final class FusedPairs {
    /** How long a Compare waits for its Write. It keeps its namespace open, so it must not wait for ever. */
    static final Duration TIMEOUT = Duration.ofSeconds(10);

    private final NvmQueuePair queue;
    private final Timer timer;
    private @Nullable NvmRequest unpaired;
    private int unpairedStatus;

    FusedPairs(NvmQueuePair queue) {
        this.queue = queue;
        this.timer = queue.reactor.timer(this::failUnpaired);
    }

    boolean awaitsSecond() {
        return unpaired != null;
    }

    /** Handles a command that is fused or follows an unpaired Compare. Returns false if it is not fused. */
    boolean intercept(NvmRequest request, int status) {
        Command command = request.slot.command;
        NvmRequest first = unpaired;
        if (first != null && command.fuse() == Command.FUSE_SECOND) {
            clearUnpaired();
            join(first, unpairedStatus, request, status);
            return true;
        }
        failUnpaired();
        if (command.fuse() == Command.FUSE_FIRST && command.opcode() == Opcode.COMPARE) {
            request.park();
            unpaired = request;
            unpairedStatus = status;
            timer.start(TIMEOUT);
        } else if (command.fuse() != 0) {
            boolean second = command.fuse() == Command.FUSE_SECOND;
            queue.respond(request, (second ? Status.MISSING_FUSED : Status.INVALID_FIELD) | DO_NOT_RETRY, 0);
        }
        return command.fuse() != 0;
    }

    /** The Compare has its data, and keeps it until the pair completes. Now the Write may get its own. */
    void handOver(NvmRequest compare) {
        NvmRequest write = Objects.requireNonNull(compare.partner);
        compare.park();
        if (queue.pool.handOver(compare, write)) {
            queue.onBuffer(write);
        } else {
            queue.proceed(write);
        }
    }

    /** Completes both commands of a pair, given the status that one of them ended with. */
    void answer(NvmRequest request, int status) {
        NvmRequest partner = Objects.requireNonNull(request.partner);
        forget(request);
        boolean isFirst = request.slot.command.fuse() == Command.FUSE_FIRST;
        NvmRequest compare = isFirst ? request : partner;
        NvmRequest write = isFirst ? partner : request;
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

    /** Unlinks a command from its partner, or stops waiting for the partner. */
    void forget(NvmRequest request) {
        if (request == unpaired) {
            clearUnpaired();
        } else if (request.partner != null) {
            request.partner.partner = null;
            request.partner = null;
        }
    }

    private void join(NvmRequest compare, int compareStatus, NvmRequest write, int writeStatus) {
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
        } else if (compare.channel != write.channel) { // The namespace was replaced in between.
            respond(compare, Status.NAMESPACE_NOT_READY, write, SUCCESS);
        } else {
            compare.partner = write;
            write.partner = compare;
            write.type = NvmCommand.COMPARE_AND_WRITE;
            write.park();
            queue.throttle(compare);
        }
    }

    /** Fails both commands. One without an error of its own is aborted due to the failed fused command. */
    private void respond(NvmRequest compare, int compareStatus, NvmRequest write, int writeStatus) {
        int forPartner = Status.FAILED_FUSED | (compareStatus | writeStatus) & DO_NOT_RETRY;
        queue.respond(compare, compareStatus != SUCCESS ? compareStatus : forPartner, 0);
        queue.respond(write, writeStatus != SUCCESS ? writeStatus : forPartner, 0);
    }

    private void failUnpaired() {
        NvmRequest first = unpaired;
        if (first != null) {
            clearUnpaired();
            queue.respond(first, unpairedStatus != SUCCESS ? unpairedStatus : Status.MISSING_FUSED | DO_NOT_RETRY, 0);
        }
    }

    private void clearUnpaired() {
        unpaired = null;
        timer.cancel();
    }
}
