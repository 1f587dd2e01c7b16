package io.nvmf4j.backends.file;

import io.nvmf4j.backends.Engine;
import io.nvmf4j.backends.channel.BackendChannel;
import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.backends.channel.RequestQueue;
import io.nvmf4j.backends.worker.WorkerChannel;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.reactor.Reactor;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * One reactor's way into a file or device. That reactor owns it. Reads and writes go to the ring, if there is one. Syncs
 * go to the backend's sync thread. All else goes to its workers, and so does whatever the ring leaves unfinished.
 */
final class FileBackendChannel implements BackendChannel {
    private final FileBackend backend;
    private final OpenFile storage;
    private final FileIo io;
    private final Reactor reactor;
    private final Region pool;
    private final @Nullable Ring ring;
    private final WorkerChannel threads;
    private final RequestQueue waiting = new RequestQueue();

    /** Whether writes run inside the submit call, where they would wait for whoever holds the inode's lock. */
    private final boolean writesInline;

    private int slotsHeld;
    private long soundBatch = -1;
    private boolean closed;

    /** The descriptor's index in the ring's table, or -1. */
    int fixedFile = -1;

    FileBackendChannel(FileBackend backend, Reactor reactor, Region pool, @Nullable Ring ring) {
        this.backend = backend;
        this.storage = backend.storage();
        this.io = backend.io();
        this.reactor = reactor;
        this.pool = pool;
        this.ring = ring;
        this.threads = new WorkerChannel(reactor, backend.workers(), backend::release);
        this.writesInline = backend.engine() == Engine.LIBAIO && !storage.direct();
    }

    OpenFile storage() {
        return storage;
    }

    Region pool() {
        return pool;
    }

    int slotsHeld() {
        return slotsHeld;
    }

    @Override
    public void submit(BackendRequest request) {
        if (closed) {
            throw new IllegalStateException("the channel to " + storage.name() + " is closed");
        }
        if (request.operation == Operation.FLUSH) {
            sync(request);
        } else if (!suitsRing(request)) {
            delegate(request, 0);
        } else {
            waiting.add(request);
            admitWaiting();
        }
    }

    void admitWaiting() {
        Ring target = Objects.requireNonNull(ring);
        while (!waiting.isEmpty() && target.hasRoomFor(this)) {
            BackendRequest request = waiting.remove();
            try {
                target.start(this, request);
                slotsHeld++;
            } catch (RuntimeException | VirtualMachineError | LinkageError e) {
                delegate(request, 0);
                reactor.report(e);
            }
        }
    }

    /** The result is a count of bytes, or a negated error number. */
    void onTransferred(BackendRequest request, long result) {
        slotsHeld--;
        if (result == request.data.lengthBytes()) {
            if (FileIo.needsSync(request)) {
                sync(request);
            } else if (request.operation == Operation.READ && mayBeTruncated()) {
                delegate(request, 0);
            } else {
                request.onComplete(0);
            }
        } else if (result >= 0 || wasNotTried((int) -result)) {
            delegate(request, Math.max(result, 0) & -storage.blockSize());
        } else {
            fail(request, (int) -result);
        }
    }

    @Override
    public void close() {
        if (closed) {
            return;
        }
        if (slotsHeld > 0 || !waiting.isEmpty() || !threads.isIdle()) {
            throw new IllegalStateException("the channel to " + storage.name() + " still has requests outstanding");
        }
        closed = true;
        if (ring != null) {
            ring.leave(this);
        }
        threads.close(); // It releases the backend, so it comes last.
    }

    private boolean suitsRing(BackendRequest request) {
        boolean transfer = request.operation == Operation.READ
                || request.operation == Operation.WRITE
                        && !storage.readOnly()
                        && !io.truncation().mustPrecedeWrite(request.offsetBytes + request.lengthBytes)
                        && !(writesInline && io.isChangingRanges());
        return transfer && ring != null && ring.isUsable() && io.isAligned(request.data.address());
    }

    /** One look serves all the reads that the ring reaps together. */
    private boolean mayBeTruncated() {
        long batch = Objects.requireNonNull(ring).batch();
        if (batch != soundBatch && !io.truncation().isSuspected()) {
            soundBatch = batch;
        }
        return batch != soundBatch;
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
        request.channelState = io.durability().ticket();
        threads.submit(backend.syncer(), request);
    }

    private void delegate(BackendRequest request, long doneBytes) {
        request.channelState = doneBytes;
        threads.submit(request);
    }

    /** It would have had to wait, or the thread that submitted it has ended. */
    private static boolean wasNotTried(int errno) {
        return errno == Errno.EAGAIN || errno == Errno.EINTR || errno == Errno.EOPNOTSUPP || errno == Abi.ECANCELED;
    }
}
