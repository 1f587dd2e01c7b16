package io.nvmf4j.target.internal.nvm;

import static io.nvmf4j.proto.Status.DO_NOT_RETRY;
import static io.nvmf4j.proto.Status.SUCCESS;

import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.nvm.Copy;
import java.lang.foreign.MemorySegment;

/** Executes a Copy in pieces. The {@link RangeLockTable} counts it as one write, from its first read on. */
public final class MultiStepCopy extends MultiStepCommand {
    /** As many source ranges as fit in a capsule. */
    public static final int MAX_RANGES = 128;

    /** The most that one command may copy, so that it ends well within a host's timeout. */
    public static final int MAX_BYTES = 16 << 20;

    private int nextRange;
    private long fromBytes;
    private long leftInRangeBytes;
    private long copiedBytes;

    MultiStepCopy(NamespaceChannel channel, Region memory, int index) {
        super(channel, memory, index);
    }

    /** Checks the command, and sets its {@code transferBytes}. */
    static int check(NvmRequest request) {
        Command command = request.slot.command;
        // A host may send room for every possible range, however few it uses.
        request.transferBytes = Math.clamp(
                request.slot.describedBytes, Copy.rangeCount(command) * Copy.RANGE_BYTES, 256 * Copy.RANGE_BYTES);
        request.lengthBytes = 0;
        if (Copy.format(command) != 0) {
            return Status.INVALID_FIELD | DO_NOT_RETRY;
        }
        return Copy.rangeCount(command) > MAX_RANGES ? Status.SIZE_LIMIT_EXCEEDED | DO_NOT_RETRY : SUCCESS;
    }

    /** Checks every range before the first is copied, and sets the request's own range to the destination. */
    static int checkRanges(NvmRequest request, TargetNamespace namespace) {
        MemorySegment ranges = request.data.region().segment();
        long start = request.data.offsetBytes();
        long end = start + (long) Copy.rangeCount(request.slot.command) * Copy.RANGE_BYTES;
        long destination = Copy.firstBlock(request.slot.command);
        long total = 0;
        for (long at = start; at < end; at += Copy.RANGE_BYTES) {
            total += Copy.rangeBlockCount(ranges, at);
        }
        if (total > MAX_BYTES >> namespace.blockShift) {
            return Status.SIZE_LIMIT_EXCEEDED | DO_NOT_RETRY;
        } else if (!namespace.contains(destination, total)) {
            return Status.LBA_OUT_OF_RANGE | DO_NOT_RETRY;
        }
        for (long at = start; at < end; at += Copy.RANGE_BYTES) {
            long source = Copy.rangeFirstBlock(ranges, at);
            int count = Copy.rangeBlockCount(ranges, at);
            if (!namespace.contains(source, count)) {
                return Status.LBA_OUT_OF_RANGE | DO_NOT_RETRY;
            } else if (source < destination + total && destination < source + count) {
                return Status.OVERLAPPING_RANGE | DO_NOT_RETRY; // A retry of the command would copy other data.
            }
        }
        request.offsetBytes = destination << namespace.blockShift;
        request.lengthBytes = total << namespace.blockShift;
        return SUCCESS;
    }

    @Override
    void begin() {
        nextRange = 0;
        leftInRangeBytes = 0;
        copiedBytes = 0;
        channel.locks.beginWrite(request());
        channel.throttle.charge(request().lengthBytes);
        readNext();
    }

    @Override
    void onStep(int errno) {
        NvmRequest request = request();
        if (operation == Operation.WRITE) {
            fromBytes += lengthBytes;
            leftInRangeBytes -= lengthBytes;
            copiedBytes += lengthBytes;
        }
        boolean goesOn = errno == 0 && copiedBytes < request.lengthBytes;
        int status = goesOn ? queue().permitNextStep(request) : SUCCESS;
        if (goesOn && status == SUCCESS) {
            if (operation == Operation.WRITE) {
                readNext();
            } else {
                prepareWrite(request.offsetBytes + copiedBytes);
                channel.submitStep(this);
            }
            return;
        }
        channel.locks.endWrite(request);
        if (errno != 0) {
            fail(errno);
        } else {
            queue().complete(request, status);
        }
        free();
    }

    private void readNext() {
        if (leftInRangeBytes == 0) {
            MemorySegment ranges = request().data.region().segment();
            long at = request().data.offsetBytes() + (long) nextRange++ * Copy.RANGE_BYTES;
            fromBytes = Copy.rangeFirstBlock(ranges, at) << channel.namespace.blockShift;
            leftInRangeBytes = (long) Copy.rangeBlockCount(ranges, at) << channel.namespace.blockShift;
        }
        read(fromBytes, leftInRangeBytes);
    }
}
