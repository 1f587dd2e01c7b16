package io.nvmf4j.target.engine;

import static io.nvmf4j.core.memory.Region.PAGE_BYTES;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Poller;
import java.util.ArrayDeque;

/**
 * One reactor's data buffers, and the line for them. That reactor owns it. A buffer is charged to the controller that
 * asked, which may hold a quarter of the pool, and to its namespace, which may hold three quarters: so neither a stalled
 * host nor a hung disk can empty it. Controllers that wait take turns.
 */
final class BufferPool implements Poller {
    /** The pages that one party holds. */
    static class Share {
        int heldPages;
    }

    /** A controller's share, with its requests that wait. */
    static final class Account extends Share {
        private final ArrayDeque<Request> waiting = new ArrayDeque<>();
        private boolean inLine;
    }

    final Region region;
    private final int pageCount;
    private final PageMap map;
    private final ArrayDeque<Account> line = new ArrayDeque<>();

    /** The first in line found no room. Nobody overtakes it, or small requests would starve a large one. */
    private boolean exhausted;

    private boolean lineMayMove;

    BufferPool(Region region) {
        this.region = region;
        this.pageCount = (int) (region.sizeBytes() / PAGE_BYTES);
        this.map = new PageMap(pageCount);
    }

    /** Puts a buffer in the request's slot and returns true, or calls its queue's {@code onBuffer} in a later poll. */
    boolean acquire(Account account, Request request) {
        request.account = account;
        if (!account.inLine && !exhausted && isWithinShares(request) && take(request)) {
            return true;
        }
        account.waiting.add(request);
        if (!account.inLine) {
            account.inLine = true;
            line.add(account);
            lineMayMove = true;
        }
        return false;
    }

    /** Takes a waiting request out of the line. */
    void cancel(Request request) {
        request.account.waiting.remove(request);
        lineMayMove = true;
    }

    /** Takes the request's buffer back, if it has one. */
    void release(Request request) {
        int pages = request.heldPages;
        if (pages != 0) {
            request.heldPages = 0;
            request.account.heldPages -= pages;
            request.storageShare.heldPages -= pages;
            map.release(request.firstPage, pages);
            lineMayMove = true;
        }
    }

    int heldPages() {
        return map.takenCount();
    }

    @Override
    public int poll() {
        if (!lineMayMove) {
            return 0;
        }
        lineMayMove = false;
        exhausted = false;
        int served = 0;
        for (int passedOver = 0; passedOver < line.size(); ) {
            Account account = line.element();
            Request request = account.waiting.peek();
            if (request == null) {
                line.remove().inLine = false;
            } else if (!isWithinShares(request)) {
                line.add(line.remove());
                passedOver++;
            } else if (take(request)) {
                account.waiting.remove();
                line.add(line.remove());
                passedOver = 0;
                served++;
                request.queue.onBuffer(request);
            } else {
                exhausted = true;
                break;
            }
        }
        return served;
    }

    /** A buffer may have come back after this turn's poll. */
    @Override
    public boolean arm() {
        return !lineMayMove || line.isEmpty();
    }

    private boolean isWithinShares(Request request) {
        int pages = pagesOf(request);
        return request.account.heldPages + pages <= pageCount / 4
                && request.storageShare.heldPages + pages <= pageCount - pageCount / 4;
    }

    private boolean take(Request request) {
        int pages = pagesOf(request);
        int first = map.take(pages);
        if (first == PageMap.NO_ROOM) {
            return false;
        }
        request.firstPage = first;
        request.heldPages = pages;
        request.account.heldPages += pages;
        request.storageShare.heldPages += pages;
        request.slot.data.set(region, (long) first * PAGE_BYTES, request.transferBytes);
        return true;
    }

    private static int pagesOf(Request request) {
        return (request.transferBytes + PAGE_BYTES - 1) / PAGE_BYTES;
    }
}
