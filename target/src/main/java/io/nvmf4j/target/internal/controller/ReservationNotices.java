package io.nvmf4j.target.internal.controller;

import io.nvmf4j.proto.admin.AsyncEvent;
import io.nvmf4j.proto.nvm.ReservationLog;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.Map;

/** One controller's Reservation Notification log, with its masks. The control reactor owns it. */
public final class ReservationNotices {
    /** A log page reports one notification and the number of further ones, which is at most 255. */
    private static final int CAPACITY = 256;

    private static final int MASKABLE = 0b1110;

    private record Notice(long number, int type, int nsid) {}

    private final AsyncEvents events;
    private final ArrayDeque<Notice> unread = new ArrayDeque<>(1);
    private final Map<Integer, Integer> masks = new HashMap<>();
    private long count;

    ReservationNotices(AsyncEvents events) {
        this.events = events;
    }

    int mask(int nsid) {
        return masks.getOrDefault(nsid, 0);
    }

    void setMask(int nsid, int mask) {
        masks.put(nsid, mask & MASKABLE);
    }

    /** If the log is full, its last entry takes the new Log Page Count. The gap shows the host that it missed some. */
    void add(int nsid, int type) {
        if ((mask(nsid) & 1 << type) == 0) {
            Notice notice = unread.size() == CAPACITY ? unread.removeLast() : new Notice(0, type, nsid);
            unread.add(new Notice(++count, notice.type(), notice.nsid()));
            events.raise(AsyncEvent.RESERVATION_NOTICE);
        }
    }

    public MemorySegment takePage() {
        MemorySegment page = MemorySegment.ofArray(new byte[ReservationLog.BYTES]);
        Notice notice = unread.poll();
        if (notice != null) {
            ReservationLog.COUNT.set(page, notice.number());
            ReservationLog.TYPE.set(page, notice.type());
            ReservationLog.AVAILABLE.set(page, unread.size());
            ReservationLog.NSID.set(page, notice.nsid());
        }
        return page;
    }

    void reset() {
        unread.clear();
        masks.clear();
        count = 0;
    }
}
