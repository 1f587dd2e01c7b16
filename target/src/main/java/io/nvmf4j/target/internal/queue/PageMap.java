package io.nvmf4j.target.internal.queue;

/** A bitmap allocator of pages. It takes the lowest that fit, so that the pages in use stay few and cached. */
final class PageMap {
    static final int NO_ROOM = -1;

    final int pageCount;

    /** One bit for each page, set if it is free. The last word is always zero, which ends every search. */
    private final long[] free;

    /** No word before it has a free page. */
    private int lowestWord;

    private int takenCount;

    PageMap(int pageCount) {
        this.pageCount = pageCount;
        free = new long[Math.ceilDiv(pageCount, Long.SIZE) + 1];
        flip(0, pageCount);
    }

    /** Returns the first of that many adjacent pages. */
    int take(int pages) {
        while (free[lowestWord] == 0 && lowestWord < free.length - 1) {
            lowestWord++;
        }
        long word = free[lowestWord];
        int first = lowestWord * Long.SIZE + Long.numberOfTrailingZeros(word);
        if (pages == 1 && word != 0) {
            free[lowestWord] = word & word - 1;
            takenCount++;
            return first;
        }
        while (first + pages <= pageCount) {
            int end = next(first, first + pages, -1L);
            if (end >= first + pages) {
                flip(first, pages);
                takenCount += pages;
                return first;
            }
            first = next(end, pageCount, 0);
        }
        return NO_ROOM;
    }

    void release(int first, int pages) {
        if (pages == 1) {
            free[first >>> 6] |= 1L << first;
        } else {
            flip(first, pages);
        }
        takenCount -= pages;
        lowestWord = Math.min(lowestWord, first >>> 6);
    }

    int takenCount() {
        return takenCount;
    }

    int freeCount() {
        return pageCount - takenCount;
    }

    /** The next free page if {@code invert} is 0, or the next taken one if it is -1; with none, the limit or more. */
    private int next(int from, int limit, long invert) {
        for (int at = from; at < limit; at = (at | Long.SIZE - 1) + 1) {
            long ahead = (free[at >>> 6] ^ invert) >>> at;
            if (ahead != 0) {
                return at + Long.numberOfTrailingZeros(ahead);
            }
        }
        return limit;
    }

    private void flip(int first, int pages) {
        for (int at = first, end = first + pages; at < end; at = (at | Long.SIZE - 1) + 1) {
            free[at >>> 6] ^= -1L >>> Math.max(Long.SIZE - (end - at), 0) << at;
        }
    }
}
