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
 * One reactor's way into an image. That reactor owns it.
 *
 * <p>librbd cannot cancel a call, so it never keeps a request's own memory. When the cluster falls silent, the requests can
 * then be answered at once, and their hosts can turn to another target.
 *
 * <p>It leaves Compare-and-Write to the target, which as the image's only writer can make it atomic. That of librbd 16 takes
 * no more than 512 bytes.
 */
final class RbdChannel implements BackendChannel, Poller {
    private static final int FLIGHTS = 256;

    /** librbd starts on every object of a range at once, so a longer one goes in pieces. */
    static final long MAX_CALL_BYTES = 128 << 20;

    private final Reactor reactor;
    private final ImageIoLease traffic;
    private final boolean readOnly;
    private final RbdRequest[] flights = new RbdRequest[FLIGHTS];
    private final RbdRequest[] free;
    private final Handoff<RbdRequest> returned = new Handoff<>();
    private final MemorySegment scratch = ImageIoLease.newScratch();
    private final Selector.Watch watch;

    /** Their state is the count of bytes that are done. */
    private final RequestQueue waiting = new RequestQueue();

    /** Their state is what they complete with. */
    private final RequestQueue answered = new RequestQueue();

    /** The calls that have come back in this turn, and still count as using the image. */
    private int landed;

    /** The read whose data is being copied. */
    private @Nullable RbdRequest landing;

    private int freeCount = FLIGHTS;
    private volatile boolean closed;

    RbdChannel(Reactor reactor, ImageIoLease traffic, boolean readOnly) throws IOException {
        this.reactor = reactor;
        this.traffic = traffic;
        this.readOnly = readOnly;
        Arrays.setAll(flights, _ -> new RbdRequest(this));
        this.free = flights.clone();
        traffic.add(this, flights);
        try {
            this.watch = reactor.watch(traffic.eventFd, (_, _) -> onSignal());
        } catch (IOException e) {
            traffic.remove(this, flights);
            throw e;
        }
        reactor.add(Stage.BACKEND, this);
    }

    @Override
    public void submit(BackendRequest request) {
        if (request.operation == Operation.FLUSH) {
            answer(request, 0); // Each write was durable when it completed.
        } else if (readOnly && request.operation != Operation.READ) {
            answer(request, Errno.EROFS);
        } else if (!traffic.reaches(request.offsetBytes + request.lengthBytes)) {
            answer(request, Errno.EIO);
        } else {
            request.channelState = 0;
            waiting.add(request);
        }
    }

    /** Starts the turn's requests together, which wakes librbd's thread once. */
    @Override
    public void flush() {
        while (!waiting.isEmpty() && (freeCount > 0 || !traffic.admits())) {
            BackendRequest request = waiting.remove();
            long image = freeCount > 0 ? traffic.enter() : 0;
            if (image == 0) {
                answer(request, refusalOf(request));
            } else {
                start(image, request);
            }
        }
        letGo();
    }

    private static int refusalOf(BackendRequest request) {
        return request.channelState == 0 ? REFUSED : IN_DOUBT;
    }

    /** Only now has the next step of each command been started or refused, so no other owner can come between two steps. */
    private void letGo() {
        for (; landed > 0; landed--) {
            traffic.leave();
        }
    }

    private void start(long image, BackendRequest request) {
        RbdRequest flight = free[--freeCount];
        long offset = request.offsetBytes + request.channelState;
        long length = Math.min(request.lengthBytes - request.channelState, MAX_CALL_BYTES);
        flight.request = request;
        flight.operation = request.operation;
        flight.offsetBytes = offset;
        flight.lengthBytes = length;
        flight.buffer = 0;
        long completion = 0;
        int result = -Errno.EIO; // It stands if something throws, and then librbd does not have the call.
        try {
            flight.buffer = request.operation == Operation.READ ? RbdAio.malloc(length) : 0;
            completion = RbdAio.create(flight.tag, scratch);
            result = switch (request.operation) {
                case READ ->
                    flight.buffer == 0 ? -Errno.ENOMEM : RbdAio.read(image, offset, length, flight.buffer, completion);
                case WRITE -> RbdAio.write(image, offset, length, request.data.address(), completion);
                case DISCARD -> RbdAio.discard(image, offset, length, completion);
                case WRITE_ZEROES -> RbdAio.writeZeroes(image, offset, length, completion);
                case FLUSH -> -Errno.EINVAL;
            };
        } finally {
            if (result < 0) {
                end(flight, result);
                if (completion != 0) {
                    RbdAio.release(completion);
                }
            }
        }
    }

    private void onSignal() {
        Libc.read(traffic.eventFd, scratch.address(), Long.BYTES);
        traffic.reap(scratch);
    }

    /** From any thread: librbd is done with the call. */
    void end(RbdRequest flight, long result) {
        flight.result = result;
        traffic.note(result);
        returned.offer(flight);
        if (closed) {
            dropReturned();
        } else {
            reactor.wake();
        }
    }

    @Override
    public int poll() {
        if (freeCount < FLIGHTS) {
            traffic.reap(scratch);
            for (RbdRequest flight; (flight = returned.poll()) != null; ) {
                land(flight);
            }
        }
        int count = answered.size();
        for (int i = 0; i < count; i++) {
            BackendRequest request = answered.remove();
            request.onComplete((int) request.channelState);
        }
        return count;
    }

    /** Only a call that librbd has ended can be in hand. The other requests are still on their lines. */
    @Override
    public void fail(RuntimeException cause) {
        RbdRequest flight = landing;
        if (flight != null) {
            landing = null;
            flight.result = -Errno.EIO;
            land(flight);
        }
    }

    private void land(RbdRequest flight) {
        BackendRequest request = flight.request;
        if (request == null) {
            traffic.onAbandoned(-1);
        } else if (flight.result < 0) {
            answer(request, ImageIoLease.meansLostLock(flight.result) ? IN_DOUBT : (int) -flight.result);
        } else if (request.operation != Operation.READ) {
            request.channelState += flight.lengthBytes;
            if (request.channelState < request.lengthBytes) {
                waiting.add(request);
            } else {
                answer(request, 0);
            }
        } else if (flight.result == request.lengthBytes) {
            Span data = request.data;
            landing = flight;
            MemorySegment.copy(Libc.MEMORY, flight.buffer, data.region().segment(), data.offsetBytes(), flight.result);
            landing = null;
            answer(request, 0);
        } else {
            answer(request, Errno.EIO); // The image has shrunk.
        }
        if (flight.buffer != 0) {
            RbdAio.free(flight.buffer);
        }
        flight.request = null;
        free[freeCount++] = flight;
        landed++;
    }

    private void answer(BackendRequest request, int errno) {
        request.channelState = errno;
        answered.add(request);
        reactor.wake(); // This may be the last turn before a sleep.
    }

    @Override
    public boolean arm() {
        return answered.isEmpty() && (waiting.isEmpty() || freeCount == 0);
    }

    /** From any thread. */
    void abandonSoon() {
        reactor.execute(() -> {
            if (!traffic.hasLease()) {
                abandon();
            }
        });
    }

    private void abandon() {
        for (RbdRequest flight : flights) {
            BackendRequest request = flight.request;
            if (request != null) {
                traffic.onAbandoned(1);
                flight.request = null;
                answer(request, IN_DOUBT);
            }
        }
    }

    /** The keeper reaps the abandoned calls that are left. */
    @Override
    public void close() {
        if (!closed) {
            closed = true;
            letGo();
            watch.cancel();
            reactor.remove(this);
            traffic.remove(this, freeCount == FLIGHTS ? flights : new RbdRequest[0]);
            dropReturned();
        }
    }

    private synchronized void dropReturned() {
        for (RbdRequest flight; (flight = returned.poll()) != null; ) {
            RbdAio.free(flight.buffer);
            traffic.onAbandoned(-1);
            traffic.leave();
        }
    }
}
