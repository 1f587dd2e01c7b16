package io.nvmf4j.backends.rbd;

import static io.nvmf4j.backends.channel.SharedStorage.IN_DOUBT;
import static io.nvmf4j.backends.channel.SharedStorage.REFUSED;

import io.nvmf4j.backends.channel.BackendChannel;
import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.backends.channel.RequestQueue;
import io.nvmf4j.core.memory.Span;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import io.nvmf4j.core.reactor.Handoff;
import io.nvmf4j.core.reactor.Poller;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Selector;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * One reactor's I/O channel to an image. That reactor owns it.
 *
 * <p>librbd cannot cancel a call, so it is never left holding a request's own memory. When the cluster stops answering,
 * the requests can therefore be completed at once, and their hosts can fail over to another target.
 *
 * <p>Compare-and-Write is left to the target, which can make it atomic since it is the image's only writer. The one in
 * librbd 16 takes at most 512 bytes.
 */
final class RbdChannel implements BackendChannel, Poller {
    private static final int MAX_CALLS = 256;

    /** librbd works on every object of a range at once, so a longer range is split. */
    static final long MAX_CALL_BYTES = 128 << 20;

    private final Reactor reactor;
    private final ImageIoLease lease;
    private final boolean readOnly;
    private final RbdCall[] calls = new RbdCall[MAX_CALLS];
    private final RbdCall[] free;
    private final Handoff<RbdCall> returned = new Handoff<>();
    private final MemorySegment scratch = ImageIoLease.newScratch();
    private final Selector.Watch watch;

    /** Requests that wait for a call. Their {@code channelState} is the count of bytes that are done. */
    private final RequestQueue waiting = new RequestQueue();

    /** Requests that the next poll completes. Their {@code channelState} is the result. */
    private final RequestQueue completed = new RequestQueue();

    /** How many calls were reaped in this turn. They still count as users of the image. */
    private int reapedCalls;

    /** The read whose data is being copied. */
    private @Nullable RbdCall copying;

    private int freeCount = MAX_CALLS;
    private volatile boolean closed;

    RbdChannel(Reactor reactor, ImageIoLease lease, boolean readOnly) throws IOException {
        this.reactor = reactor;
        this.lease = lease;
        this.readOnly = readOnly;
        Arrays.setAll(calls, _ -> new RbdCall(this));
        this.free = calls.clone();
        lease.add(this, calls);
        try {
            this.watch = reactor.watch(lease.eventFd, (_, _) -> onSignal());
        } catch (IOException e) {
            lease.remove(this, calls);
            throw e;
        }
        reactor.add(Stage.BACKEND, this);
    }

    @Override
    public void submit(BackendRequest request) {
        if (request.operation == Operation.FLUSH) {
            completeLater(request, 0); // Each write was durable when it completed.
        } else if (readOnly && request.operation != Operation.READ) {
            completeLater(request, Errno.EROFS);
        } else if (!lease.isWithinImage(request.offsetBytes + request.lengthBytes)) {
            completeLater(request, Errno.EIO);
        } else {
            request.channelState = 0;
            waiting.add(request);
        }
    }

    /** Starts the turn's requests together, which wakes librbd's thread once. */
    @Override
    public void flush() {
        while (!waiting.isEmpty() && (freeCount > 0 || !lease.isUsable())) {
            BackendRequest request = waiting.remove();
            long image = freeCount > 0 ? lease.acquire() : 0;
            if (image == 0) {
                completeLater(request, notStartedResult(request));
            } else {
                start(image, request);
            }
        }
        releaseReapedCalls();
    }

    private static int notStartedResult(BackendRequest request) {
        return request.channelState == 0 ? REFUSED : IN_DOUBT;
    }

    /**
     * Called after the next step of each multi-step command has been started or refused. So the image cannot change its
     * owner between two steps, such as the compare and the write of a fused pair.
     */
    private void releaseReapedCalls() {
        for (; reapedCalls > 0; reapedCalls--) {
            lease.release();
        }
    }

    private void start(long image, BackendRequest request) {
        RbdCall call = free[--freeCount];
        long offset = request.offsetBytes + request.channelState;
        long length = Math.min(request.lengthBytes - request.channelState, MAX_CALL_BYTES);
        call.request = request;
        call.operation = request.operation;
        call.offsetBytes = offset;
        call.lengthBytes = length;
        call.buffer = 0;
        long completion = 0;
        int result = -Errno.EIO; // This is the result if something throws, and librbd then does not have the call.
        try {
            boolean read = request.operation == Operation.READ;
            call.buffer = read ? RbdAio.malloc(length) : 0;
            long data = request.operation == Operation.WRITE ? request.data.address() : call.buffer;
            completion = RbdAio.create(call.tag, scratch);
            result = read && data == 0
                    ? -Errno.ENOMEM
                    : RbdAio.start(request.operation, image, offset, length, data, completion);
        } finally {
            if (result < 0) {
                onCallEnded(call, result);
                if (completion != 0) {
                    RbdAio.release(completion);
                }
            }
        }
    }

    private void onSignal() {
        Libc.read(lease.eventFd, scratch.address(), Long.BYTES);
        lease.reap(scratch);
    }

    /** Any thread may call this, once librbd has ended the call. */
    void onCallEnded(RbdCall call, long result) {
        call.result = result;
        lease.checkForLostLock(result);
        returned.offer(call);
        if (closed) {
            dropReturned();
        } else {
            reactor.wake();
        }
    }

    @Override
    public int poll() {
        if (freeCount < MAX_CALLS) {
            lease.reap(scratch);
            for (RbdCall call; (call = returned.poll()) != null; ) {
                finish(call);
            }
        }
        int count = completed.size();
        for (int i = 0; i < count; i++) {
            BackendRequest request = completed.remove();
            request.onComplete((int) request.channelState);
        }
        return count;
    }

    /** Fails the read whose copy threw, if any. librbd has ended that call. The other requests are still queued. */
    @Override
    public void fail(RuntimeException cause) {
        RbdCall call = copying;
        if (call != null) {
            copying = null;
            call.result = -Errno.EIO;
            finish(call);
        }
    }

    private void finish(RbdCall call) {
        BackendRequest request = call.request;
        if (request == null) {
            lease.onAbandoned(-1);
        } else if (call.result < 0) {
            completeLater(request, ImageIoLease.meansLostLock(call.result) ? IN_DOUBT : (int) -call.result);
        } else if (request.operation != Operation.READ) {
            request.channelState += call.lengthBytes;
            if (request.channelState < request.lengthBytes) {
                waiting.add(request);
            } else {
                completeLater(request, 0);
            }
        } else if (call.result == request.lengthBytes) {
            Span data = request.data;
            copying = call;
            MemorySegment.copy(Libc.MEMORY, call.buffer, data.region().segment(), data.offsetBytes(), call.result);
            copying = null;
            completeLater(request, 0);
        } else {
            completeLater(request, Errno.EIO); // The image has shrunk.
        }
        if (call.buffer != 0) {
            RbdAio.free(call.buffer);
        }
        call.request = null;
        free[freeCount++] = call;
        reapedCalls++;
    }

    private void completeLater(BackendRequest request, int errno) {
        request.channelState = errno;
        completed.add(request);
        reactor.wake(); // This may be the last turn before a sleep.
    }

    @Override
    public boolean arm() {
        return completed.isEmpty() && (waiting.isEmpty() || freeCount == 0);
    }

    /** Completes the requests in flight as in doubt, if the lease has expired. Any thread may call this. */
    void abandonSoon() {
        reactor.execute(() -> {
            if (!lease.hasLease()) {
                abandon();
            }
        });
    }

    private void abandon() {
        for (RbdCall call : calls) {
            BackendRequest request = call.request;
            if (request != null) {
                lease.onAbandoned(1);
                call.request = null;
                completeLater(request, IN_DOUBT);
            }
        }
    }

    /** The monitor's thread reaps the abandoned calls that are left. */
    @Override
    public void close() {
        if (!closed) {
            closed = true;
            releaseReapedCalls();
            watch.cancel();
            reactor.remove(this);
            lease.remove(this, freeCount == MAX_CALLS ? calls : new RbdCall[0]);
            dropReturned();
        }
    }

    private synchronized void dropReturned() {
        for (RbdCall call; (call = returned.poll()) != null; ) {
            RbdAio.free(call.buffer);
            lease.onAbandoned(-1);
            lease.release();
        }
    }
}
