package io.nvmf4j.target.engine;

import io.nvmf4j.proto.AsyncEvent;
import io.nvmf4j.proto.Status;
import java.util.ArrayDeque;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;

/**
 * One controller's asynchronous events. An event waits for a request to carry it, and its kind is then masked until the
 * host reads its log. The control reactor owns it.
 */
final class Events {
    final ReservationNotices reservationNotices = new ReservationNotices(this);

    private final AdminQueue queue;
    private final ArrayDeque<Request> requests = new ArrayDeque<>();
    private final Set<AsyncEvent> pending = EnumSet.noneOf(AsyncEvent.class);
    private final Set<AsyncEvent> masked = EnumSet.noneOf(AsyncEvent.class);
    private final Set<Integer> changedNamespaces = new TreeSet<>();
    private int enabledBits;

    Events(AdminQueue queue) {
        this.queue = queue;
    }

    int enabledBits() {
        return enabledBits;
    }

    void enable(int bits) {
        enabledBits = bits;
        deliver();
    }

    void onRequest(Request request) {
        if (requests.size() == Limits.MAX_EVENT_REQUESTS) {
            queue.respond(request, Reply.refuse(Status.ASYNC_EVENT_LIMIT));
            return;
        }
        request.state = Request.State.PARKED;
        requests.add(request);
        deliver();
    }

    void raise(AsyncEvent event) {
        pending.add(event);
        deliver();
    }

    void onNamespaceChanged(int nsid) {
        changedNamespaces.add(nsid);
        raise(AsyncEvent.NAMESPACES_CHANGED);
    }

    List<Integer> changedNamespaces() {
        return List.copyOf(changedNamespaces);
    }

    /**
     * The host read a log without retaining its event. A change that came while the event was masked is reported now: the
     * host may have read the log in pieces, some from before the change.
     */
    void onLogRead(int logId) {
        for (AsyncEvent event : AsyncEvent.values()) {
            if (event.logId() == logId && !masked.remove(event)) {
                pending.remove(event);
            }
        }
        if (logId == AsyncEvent.NAMESPACES_CHANGED.logId()) {
            changedNamespaces.clear();
        }
        deliver();
    }

    /** Returns whether a request with this id was waiting. */
    boolean abort(int commandId) {
        for (Request request : requests) {
            if (request.slot.command.id() == commandId) {
                requests.remove(request);
                queue.respond(request, Reply.tryLater(Status.ABORT_REQUESTED));
                return true;
            }
        }
        return false;
    }

    void forget(Request request) {
        requests.remove(request);
    }

    void reset() {
        enabledBits = 0;
        pending.clear();
        masked.clear();
        reservationNotices.reset();
        while (!requests.isEmpty()) {
            queue.respond(requests.remove(), Reply.tryLater(Status.ABORTED_QUEUE_DELETED));
        }
    }

    private void deliver() {
        for (AsyncEvent event : AsyncEvent.values()) {
            if (!requests.isEmpty()
                    && (enabledBits & event.bit()) == event.bit()
                    && !masked.contains(event)
                    && pending.remove(event)) {
                masked.add(event);
                queue.respond(requests.remove(), Reply.of(event.result()));
            }
        }
    }
}
