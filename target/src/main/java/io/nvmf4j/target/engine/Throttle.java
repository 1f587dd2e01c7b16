package io.nvmf4j.target.engine;

import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.proto.Opcode;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/**
 * One lane's line for a namespace's {@link RateLimit}. That lane's reactor owns it. Commands wait here before they take a
 * buffer, so they keep none from other namespaces. Only the first in line books its time: lanes thus take turns, and a
 * host that leaves with a full queue leaves no debt.
 */
final class Throttle {
    private final NamespaceLane here;
    private final Reactor reactor;
    private final Timer timer;
    private final ArrayDeque<Request> line = new ArrayDeque<>(1);
    private @Nullable RateLimit limit;

    /** The command whose time the timer waits for. */
    private @Nullable Request booked;

    Throttle(NamespaceLane here) {
        this.here = here;
        this.reactor = here.lane.reactor;
        this.timer = reactor.timer(this::serve);
    }

    /** Applies at once, to the commands that wait too. */
    void use(@Nullable RateLimit changed) {
        limit = changed;
        booked = null;
        timer.cancel();
        serve();
    }

    /** Returns false if the command may go on now. Otherwise it goes on in its turn. */
    boolean delays(Request request) {
        return limit != null && enqueueUnlessDue(request);
    }

    /** For a Copy, whose size shows only in its data. The commands after it wait for it. */
    void charge(long bytes) {
        if (limit != null) {
            limit.book(reactor.nowNanos(), 0, bytes);
        }
    }

    /** Returns whether the command was waiting here. */
    boolean forget(Request request) {
        if (request == booked) {
            booked = null;
            timer.start(0);
        }
        return line.remove(request);
    }

    /** Flushes and reservation commands are free, so that a busy host can always be fenced. */
    private boolean enqueueUnlessDue(Request request) {
        if (request.operation == Operation.FLUSH || line.isEmpty() && isDue(request)) {
            return false;
        }
        request.state = Request.State.PARKED;
        line.add(request);
        here.delayed++;
        return true;
    }

    private void serve() {
        for (Request request; (request = line.peek()) != null && (request == booked || isDue(request)); ) {
            booked = null;
            line.remove();
            request.queue.proceed(request);
        }
    }

    private boolean isDue(Request request) {
        int opcode = request.slot.command.opcode();
        boolean movesBlocks = opcode == Opcode.READ || opcode == Opcode.WRITE || opcode == Opcode.COMPARE;
        // A Copy books a byte, so that it waits for those before it.
        long bytes = movesBlocks ? request.lengthBytes : opcode == Opcode.COPY ? 1 : 0;
        long waitNanos = limit == null ? 0 : limit.book(reactor.nowNanos(), 1, bytes);
        if (waitNanos > 0) {
            booked = request;
            timer.start(waitNanos);
        }
        return waitNanos <= 0;
    }
}
