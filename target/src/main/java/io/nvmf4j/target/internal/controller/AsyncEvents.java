package io.nvmf4j.target.internal.controller;

import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.admin.AsyncEvent;
import io.nvmf4j.target.internal.queue.Reply;
import io.nvmf4j.target.internal.queue.TargetRequest;
import io.nvmf4j.target.internal.spec.TargetLimits;
import java.util.ArrayDeque;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;

/**
 * One controller's asynchronous events. An event stays pending until an Asynchronous Event Request can report it.
 * Events of that type are then masked until the host reads their log page. The control reactor owns it.
 */
public final class AsyncEvents {
    public final ReservationNotices reservationNotices = new ReservationNotices(this);

    private final ArrayDeque<TargetRequest> requests = new ArrayDeque<>();
    private final Set<AsyncEvent> pending = EnumSet.noneOf(AsyncEvent.class);
    private final Set<AsyncEvent> masked = EnumSet.noneOf(AsyncEvent.class);
    private final Set<Integer> changedNamespaces = new TreeSet<>();
    private int enabledBits;

    int enabledBits() {
        return enabledBits;
    }

    void enable(int bits) {
        enabledBits = bits;
        deliver();
    }

    public void onRequest(TargetRequest request) {
        if (requests.size() == TargetLimits.MAX_EVENT_REQUESTS) {
            request.respond(Reply.refuse(Status.ASYNC_EVENT_LIMIT));
            return;
        }
        request.park(requests::remove);
        requests.add(request);
        deliver();
    }

    public void raise(AsyncEvent event) {
        pending.add(event);
        deliver();
    }

    public void onNamespaceChanged(int nsid) {
        changedNamespaces.add(nsid);
        raise(AsyncEvent.NAMESPACES_CHANGED);
    }

    public List<Integer> changedNamespaces() {
        return List.copyOf(changedNamespaces);
    }

    /**
     * The host has read a log page with Retain Asynchronous Event (RAE) cleared. A change that happened while the event
     * was masked is reported now, because the host may have read part of the log before that change.
     */
    public void onLogRead(int logId) {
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
    public boolean abort(int commandId) {
        for (TargetRequest request : requests) {
            if (request.slot.command.id() == commandId) {
                requests.remove(request);
                request.respond(Reply.tryLater(Status.ABORT_REQUESTED));
                return true;
            }
        }
        return false;
    }

    void reset() {
        enabledBits = 0;
        pending.clear();
        masked.clear();
        reservationNotices.reset();
        while (!requests.isEmpty()) {
            requests.remove().respond(Reply.tryLater(Status.ABORTED_QUEUE_DELETED));
        }
    }

    private void deliver() {
        for (AsyncEvent event : AsyncEvent.values()) {
            if (!requests.isEmpty()
                    && (enabledBits & event.bit()) == event.bit()
                    && !masked.contains(event)
                    && pending.remove(event)) {
                masked.add(event);
                requests.remove().respond(Reply.of(event.result()));
            }
        }
    }
}
