package io.nvmf4j.target.engine;

import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.core.memory.Region;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Carries out a command that takes several backend operations, with one piece of memory. Its lane's reactor owns it. */
abstract sealed class Job extends BackendRequest permits CompareJob, CopyJob {
    final NamespaceLane here;
    private final Region memory;
    private final int index;
    private @Nullable Request request;

    Job(NamespaceLane here, Region memory, int index) {
        this.here = here;
        this.memory = memory;
        this.index = index;
    }

    /** Leads to {@link #answer} or {@link #fail}, and to {@link #free}, but never from inside this call. */
    abstract void begin();

    /** The backend has ended an operation, with 0 or an error number. */
    abstract void onStep(int errno);

    @Override
    public final void onComplete(int errno) {
        try {
            here.onReturned();
            if (operation == Operation.WRITE) {
                here.onLeftBackend(request());
            }
            onStep(errno);
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            abort(e);
        }
    }

    final void start(Request started) {
        request = started;
        try {
            begin();
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            abort(e);
        }
    }

    /** Ends the command and its controller after an exception. The backend has no step of this job. */
    final void abort(Throwable cause) {
        if (request == null) {
            here.lane.reactor.report(cause);
            return;
        }
        try {
            request.onBackendPathError(cause);
        } finally {
            release();
        }
    }

    /** Lets go of what it holds, which leads to {@link #free}. */
    void release() {
        free();
    }

    final Request request() {
        return Objects.requireNonNull(request);
    }

    final IoQueue queue() {
        return (IoQueue) request().queue;
    }

    /** Reads as much as fits the piece. */
    final void read(long fromBytes, long wantedBytes) {
        operation = Operation.READ;
        offsetBytes = fromBytes;
        lengthBytes = Math.min(wantedBytes, Jobs.PIECE_BYTES);
        durable = false;
        data.set(memory, (long) index * Jobs.PIECE_BYTES, (int) lengthBytes);
        here.submitStep(this);
    }

    /** Describes a write of {@link #data}. Until it ends, the command is an orphan if its connection is lost. */
    final void prepareWrite(long toBytes) {
        operation = Operation.WRITE;
        offsetBytes = toBytes;
        lengthBytes = data.lengthBytes();
        durable = request().durable;
        request().inBackend = true;
    }

    final void answer(int status) {
        queue().answer(request(), status);
    }

    final void fail(int errno) {
        queue().onBackendFailure(request(), this, errno);
    }

    final void free() {
        request = null;
        here.jobs.onFree(index);
    }
}
