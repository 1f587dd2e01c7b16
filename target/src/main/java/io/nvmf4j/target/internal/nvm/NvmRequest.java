package io.nvmf4j.target.internal.nvm;

import io.nvmf4j.target.internal.queue.BufferPool;
import io.nvmf4j.target.internal.queue.TargetRequest;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The state of a command on an I/O queue. The queue's reactor owns it. */
public final class NvmRequest extends TargetRequest {
    final NvmQueuePair nvmQueue;
    NvmCommand type = NvmCommand.FLUSH;

    /** Set once the command has passed its checks. The channel stays open until the command has finished. */
    @Nullable
    NamespaceChannel channel;

    /** The other command of a fused pair. */
    @Nullable
    NvmRequest partner;

    /** The time of the reactor turn in which the command arrived. */
    long arrivedNanos;

    /** For Dataset Management: the next range. */
    int rangeIndex;

    /** A Preempt and Abort has hit the command, which must not reach the backend any more. */
    boolean aborted;

    /** For a write: its position among the writes that its {@link RangeLockTable} holds back, or has let through. */
    long order;

    /** The {@link RangeLockTable} counts it as a running write. */
    boolean isRunningWrite;

    /** It is counted among the namespace's {@link OrphanedWrites}. */
    private boolean orphaned;

    NvmRequest(NvmQueuePair queue, BufferPool.Share storageShare) {
        super(queue, storageShare);
        this.nvmQueue = queue;
    }

    NamespaceChannel channel() {
        return Objects.requireNonNull(channel);
    }

    boolean isFused() {
        return slot.command.fuse() != 0;
    }

    /** If the backend is writing for this command, makes later commands on the namespace wait for that write. */
    void orphanIfWriting() {
        if (inBackend && type.writes && !orphaned) {
            orphaned = true;
            channel().namespace.orphans.add();
        }
    }

    void onLeftBackend() {
        inBackend = false;
        if (orphaned) {
            orphaned = false;
            channel().namespace.orphans.remove();
        }
    }

    @Override
    public void onComplete(int errno) {
        try {
            nvmQueue.onBackendDone(this, errno);
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            onBackendPathError(e);
        }
    }

    /** Handling a backend completion threw, so no further completion will come to end the command. */
    void onBackendPathError(Throwable cause) {
        try {
            onLeftBackend();
        } finally {
            queue.onInternalError(this, cause);
        }
    }
}
