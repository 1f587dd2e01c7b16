package io.nvmf4j.backends.file;

import io.nvmf4j.backends.Engine;
import io.nvmf4j.backends.channel.BackendChannel;
import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.backends.channel.RequestQueue;
import io.nvmf4j.backends.worker.WorkerChannel;
import io.nvmf4j.backends.worker.WorkerPool;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.reactor.Reactor;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * One reactor's I/O channel to a file or device. That reactor owns it. Reads and writes go to the ring, if there is
 * one. Syncs go to the backend's sync thread. Everything else goes to its workers, as does any transfer that the ring
 * leaves unfinished.
 */
final class FileBackendChannel implements BackendChannel {
    final OpenFile storage;
    final Region pool;
    private final FileIo io;
    private final WorkerPool syncer;
    private final Reactor reactor;
    private final @Nullable Ring ring;
    private final WorkerChannel workers;
    private final RequestQueue waiting = new RequestQueue();

    /** Whether writes run inside io_submit, where they would block the reactor on the inode's lock. */
    private final boolean writesInline;

    private long checkedBatch = -1;
    private boolean closed;

    /** The descriptor's index among the ring's fixed files, or -1. */
    int fixedFile = -1;

    int slotsHeld;

    FileBackendChannel(FileBackend backend, Reactor reactor, Region pool, @Nullable Ring ring) {
        this.storage = backend.storage;
        this.io = backend.io;
        this.syncer = backend.syncer;
        this.reactor = reactor;
        this.pool = pool;
        this.ring = ring;
        this.workers = new WorkerChannel(reactor, backend.workers, backend::release);
        this.writesInline = backend.engine == Engine.LIBAIO && !storage.direct();
    }

    @Override
    public void submit(BackendRequest request) {
        if (closed) {
            throw new IllegalStateException("the channel to " + storage.name() + " is closed");
        }
        if (request.operation == Operation.FLUSH) {
            sync(request);
        } else if (!canUseRing(request)) {
            submitToWorker(request, 0);
        } else {
            waiting.add(request);
            submitWaiting();
        }
    }

    void submitWaiting() {
        Ring shared = Objects.requireNonNull(ring);
        while (!waiting.isEmpty() && shared.hasSlotFor(this)) {
            BackendRequest request = waiting.remove();
            try {
                shared.start(this, request);
                slotsHeld++;
            } catch (RuntimeException | VirtualMachineError | LinkageError e) {
                submitToWorker(request, 0);
                reactor.report(e);
            }
        }
    }

    /** The result is a count of bytes, or a negated errno. */
    void onTransferred(BackendRequest request, long result) {
        slotsHeld--;
        if (result == request.data.lengthBytes()) {
            if (request.needsSync()) {
                sync(request);
            } else if (request.operation == Operation.READ && mayBeTruncated()) {
                submitToWorker(request, 0);
            } else {
                request.onComplete(0);
            }
        } else if (result >= 0 || isRetryable((int) -result)) {
            submitToWorker(request, Math.max(result, 0) & -storage.blockSize());
        } else {
            fail(request, (int) -result);
        }
    }

    @Override
    public void close() {
        if (closed) {
            return;
        }
        if (slotsHeld > 0 || !waiting.isEmpty() || !workers.isIdle()) {
            throw new IllegalStateException("the channel to " + storage.name() + " still has requests outstanding");
        }
        closed = true;
        if (ring != null) {
            ring.leave(this);
        }
        workers.close(); // It releases the backend, so it comes last.
    }

    private boolean canUseRing(BackendRequest request) {
        boolean transfer = request.operation == Operation.READ
                || request.operation == Operation.WRITE
                        && !storage.readOnly()
                        && !io.truncation.needsCheckBeforeWrite(request.offsetBytes + request.lengthBytes)
                        && !(writesInline && io.isFallocateRunning());
        return transfer && ring != null && !ring.broken && io.isAligned(request.data.address());
    }

    /** One check covers all the reads that the ring reaps in one pass. */
    private boolean mayBeTruncated() {
        long batch = Objects.requireNonNull(ring).batch;
        if (batch != checkedBatch && !io.truncation.isSuspected()) {
            checkedBatch = batch;
        }
        return batch != checkedBatch;
    }

    /** The request completes even if its failure cannot be logged. */
    private void fail(BackendRequest request, int errno) {
        try {
            io.failed(request, errno);
        } finally {
            request.onComplete(errno);
        }
    }

    private void sync(BackendRequest request) {
        request.channelState = io.groupSync.ticket();
        workers.submit(syncer, request);
    }

    private void submitToWorker(BackendRequest request, long doneBytes) {
        request.channelState = doneBytes;
        workers.submit(request);
    }

    /** Whether the kernel did not try the I/O: it would have blocked, or the submitting thread has ended. */
    private static boolean isRetryable(int errno) {
        return errno == Errno.EAGAIN || errno == Errno.EINTR || errno == Errno.EOPNOTSUPP || errno == Abi.ECANCELED;
    }
}
