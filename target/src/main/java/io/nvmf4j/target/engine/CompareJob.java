package io.nvmf4j.target.engine;

import static io.nvmf4j.proto.Status.SUCCESS;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.memory.Span;
import io.nvmf4j.proto.Status;
import java.lang.foreign.MemorySegment;
import java.util.Objects;

/** A Compare, or a fused Compare and Write, which holds a {@link Claim} from before its read until after its write. */
final class CompareJob extends Job {
    private static final int MISMATCH = Status.COMPARE_FAILURE | Status.DO_NOT_RETRY;

    private final Claim claim;
    private boolean claimed;
    private long comparedBytes;

    CompareJob(NamespaceLane here, Region memory, int index) {
        super(here, memory, index);
        this.claim = new Claim(here.namespace.sharing.gates(), here.lane, this::readNext, this::abort, this::free);
    }

    @Override
    void begin() {
        Request request = request();
        comparedBytes = 0;
        claimed = request.isFused();
        if (claimed) {
            claim.take(request.offsetBytes, request.lengthBytes);
        } else {
            readNext();
        }
    }

    @Override
    void onStep(int errno) {
        Request request = request();
        if (operation == Operation.WRITE) {
            here.gate.endWrite(request);
        }
        if (errno != 0) {
            fail(errno);
        } else if (operation == Operation.WRITE) {
            here.count(request);
            answer(SUCCESS);
        } else if (goOn(request)) {
            return;
        }
        release();
    }

    @Override
    void release() {
        if (claimed) {
            claim.giveBack();
        } else {
            free();
        }
    }

    /** After a read: takes the next step and returns true, or answers. */
    private boolean goOn(Request request) {
        int status = request.isFused() ? queue().permitWrite(request) : queue().interruption(request);
        if (status == SUCCESS && !matches(request)) {
            status = MISMATCH;
        }
        comparedBytes += lengthBytes;
        if (status == SUCCESS && request.isFused()) {
            prepareReplacement();
            here.submitStep(this);
            return true;
        } else if (status == SUCCESS && comparedBytes < request.lengthBytes) {
            readNext();
            return true;
        }
        if (status == SUCCESS) {
            here.count(request);
        }
        answer(status);
        return false;
    }

    private void readNext() {
        read(request().offsetBytes + comparedBytes, request().lengthBytes - comparedBytes);
    }

    private boolean matches(Request request) {
        Span brought = (request.isFused() ? Objects.requireNonNull(request.partner) : request).data;
        MemorySegment expected = brought.region().segment();
        long at = brought.offsetBytes() + comparedBytes;
        long readAt = data.offsetBytes();
        return MemorySegment.mismatch(
                        expected, at, at + lengthBytes, data.region().segment(), readAt, readAt + lengthBytes)
                < 0;
    }

    private void prepareReplacement() {
        Span replacement = request().data;
        data.set(replacement.region(), replacement.offsetBytes(), replacement.lengthBytes());
        prepareWrite(request().offsetBytes);
        here.gate.beginWrite(request());
    }
}
