package io.nvmf4j.target.internal.nvm;

import static io.nvmf4j.proto.Status.SUCCESS;

import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.memory.Span;
import io.nvmf4j.proto.Status;
import java.lang.foreign.MemorySegment;
import java.util.Objects;

/** Executes a Compare, or a fused Compare-and-Write, which holds a {@link RangeLock} across its read and write. */
final class MultiStepCompare extends MultiStepCommand {
    private static final int MISMATCH = Status.COMPARE_FAILURE | Status.DO_NOT_RETRY;

    private final RangeLock lock;
    private boolean locked;
    private long comparedBytes;

    MultiStepCompare(NamespaceChannel channel, Region memory, int index) {
        super(channel, memory, index);
        this.lock = new RangeLock(this);
    }

    @Override
    void begin() {
        NvmRequest request = request();
        comparedBytes = 0;
        locked = request.isFused();
        if (locked) {
            lock.acquire(request.offsetBytes, request.lengthBytes);
        } else {
            readNext();
        }
    }

    @Override
    void onStep(int errno) {
        NvmRequest request = request();
        if (operation == Operation.WRITE) {
            channel.locks.endWrite(request);
        }
        if (errno != 0) {
            fail(errno);
        } else if (operation == Operation.WRITE) {
            queue().complete(request, SUCCESS);
        } else if (continueAfterRead(request)) {
            return;
        }
        release();
    }

    @Override
    void release() {
        if (locked) {
            lock.release();
        } else {
            free();
        }
    }

    /** Submits the next step and returns true, or completes the command and returns false. */
    private boolean continueAfterRead(NvmRequest request) {
        int status = request.isFused() ? queue().permitWrite(request) : queue().permitNextStep(request);
        if (status == SUCCESS && !matches(request)) {
            status = MISMATCH;
        }
        comparedBytes += lengthBytes;
        if (status == SUCCESS && request.isFused()) {
            prepareReplacement();
            channel.submitStep(this);
            return true;
        } else if (status == SUCCESS && comparedBytes < request.lengthBytes) {
            readNext();
            return true;
        }
        queue().complete(request, status);
        return false;
    }

    void readNext() {
        read(request().offsetBytes + comparedBytes, request().lengthBytes - comparedBytes);
    }

    private boolean matches(NvmRequest request) {
        Span hostData = (request.isFused() ? Objects.requireNonNull(request.partner) : request).data;
        MemorySegment expected = hostData.region().segment();
        long at = hostData.offsetBytes() + comparedBytes;
        long readAt = data.offsetBytes();
        return MemorySegment.mismatch(
                        expected, at, at + lengthBytes, data.region().segment(), readAt, readAt + lengthBytes)
                < 0;
    }

    private void prepareReplacement() {
        Span replacement = request().data;
        data.set(replacement.region(), replacement.offsetBytes(), replacement.lengthBytes());
        prepareWrite(request().offsetBytes);
        channel.locks.beginWrite(request());
    }
}
