package io.nvmf4j.target.internal.nvm;

import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.core.memory.Region;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Executes a command of several backend operations, with one scratch buffer. Its poll group's reactor owns it. */
abstract sealed class MultiStepCommand extends BackendRequest permits MultiStepCompare, MultiStepCopy {
    final NamespaceChannel channel;
    private final Region memory;
    private final int index;
    private @Nullable NvmRequest request;

    MultiStepCommand(NamespaceChannel channel, Region memory, int index) {
        this.channel = channel;
        this.memory = memory;
        this.index = index;
    }

    /** Starts the first step. The command is later answered and {@link #free}d, but never from inside this call. */
    abstract void begin();

    /** The backend has ended an operation, with 0 or an error number. */
    abstract void onStep(int errno);

    @Override
    public final void onComplete(int errno) {
        try {
            channel.onReturned();
            if (operation == Operation.WRITE) {
                request().onLeftBackend();
            }
            onStep(errno);
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            abort(e);
        }
    }

    final void start(NvmRequest started) {
        request = started;
        try {
            begin();
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            abort(e);
        }
    }

    /** Ends the command and its controller after an exception. No step is at the backend. */
    final void abort(Throwable cause) {
        if (request == null) {
            channel.pollGroup.reactor.report(cause);
            return;
        }
        try {
            request.onBackendPathError(cause);
        } finally {
            release();
        }
    }

    /** Releases what the command holds, and then calls {@link #free}. */
    void release() {
        free();
    }

    final NvmRequest request() {
        return Objects.requireNonNull(request);
    }

    final NvmQueuePair queue() {
        return request().nvmQueue;
    }

    /** Reads as much as fits in the scratch buffer. */
    final void read(long fromBytes, long wantedBytes) {
        operation = Operation.READ;
        offsetBytes = fromBytes;
        lengthBytes = Math.min(wantedBytes, MultiStepCommandPool.SCRATCH_BYTES);
        durable = false;
        data.set(memory, (long) index * MultiStepCommandPool.SCRATCH_BYTES, (int) lengthBytes);
        channel.submitStep(this);
    }

    /** Sets up a write of {@link #data}. If the connection is lost before that write ends, it is an orphaned write. */
    final void prepareWrite(long toBytes) {
        operation = Operation.WRITE;
        offsetBytes = toBytes;
        lengthBytes = data.lengthBytes();
        durable = request().durable;
        request().inBackend = true;
    }

    final void fail(int errno) {
        queue().onBackendFailure(request(), this, errno);
    }

    final void free() {
        request = null;
        channel.multiStep.onFree(index);
    }
}
