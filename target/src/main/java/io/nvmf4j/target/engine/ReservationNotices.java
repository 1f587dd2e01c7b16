package io.nvmf4j.target.engine;

import io.nvmf4j.proto.AsyncEvent;
import io.nvmf4j.proto.ReservationLog;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.Map;

/** One controller's Reservation Notification log, with its masks. The control reactor owns it. */
final class ReservationNotices {
    /** The log can tell of the first and 255 more. */
    private static final int CAPACITY = 256;

    private static final int MASKABLE = 0b1110;

    private record Notice(long number, int type, int nsid) {}

    private final Events events;
    private final ArrayDeque<Notice> unread = new ArrayDeque<>(1);
    private final Map<Integer, Integer> masks = new HashMap<>();
    private long count;

    ReservationNotices(Events events) {
        this.events = events;
    }

    int mask(int nsid) {
        return masks.getOrDefault(nsid, 0);
    }

    void setMask(int nsid, int mask) {
        masks.put(nsid, mask & MASKABLE);
    }

    /** In a full log the last notice takes the new one's number, which shows the host that it missed some. */
    void add(int nsid, int type) {
        if ((mask(nsid) & 1 << type) == 0) {
            Notice notice = unread.size() == CAPACITY ? unread.removeLast() : new Notice(0, type, nsid);
            unread.add(new Notice(++count, notice.type(), notice.nsid()));
            events.raise(AsyncEvent.RESERVATION_NOTICE);
        }
    }

    MemorySegment takePage() {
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
