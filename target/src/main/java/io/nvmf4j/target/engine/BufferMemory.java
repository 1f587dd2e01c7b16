package io.nvmf4j.target.engine;

import static io.nvmf4j.core.memory.Region.PAGE_BYTES;

import io.nvmf4j.core.memory.Region;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/**
 * The pages behind one reactor's {@link BufferPool}s. That reactor owns it. RDMA can use only the main region, which is
 * registered with devices. TCP uses that too until the target listens on RDMA, and otherwise a far larger spare region,
 * which is mapped only while it is needed.
 */
final class BufferMemory {
    final Region main;

    private final PageMap mainMap;
    private final int sparePages;
    private @Nullable Region spare;
    private @Nullable PageMap spareMap;
    private boolean mainIsForRdma;
    private boolean spareWasUsed;

    BufferMemory(Region main, long spareBytes) {
        this.main = main;
        this.mainMap = new PageMap((int) (main.sizeBytes() / PAGE_BYTES));
        this.sparePages = (int) (spareBytes / PAGE_BYTES);
    }

    void reserveMainForRdma() {
        mainIsForRdma = true;
    }

    int pageCount(boolean pinned) {
        return (usesMain(pinned) ? mainMap.pageCount : 0) + (pinned ? 0 : sparePages);
    }

    int freePages(boolean pinned) {
        return (usesMain(pinned) ? mainMap.freeCount() : 0) + (pinned ? 0 : sparePages - takenSparePages());
    }

    int heldPages() {
        return mainMap.takenCount() + takenSparePages();
    }

    /** Puts that many adjacent pages in the request's slot, or returns false. */
    boolean take(Request request, int pages, boolean pinned) {
        request.inSpare = false;
        return usesMain(pinned) && take(request, pages, main, mainMap) || !pinned && takeSpare(request, pages);
    }

    void release(Request request) {
        if (!request.inSpare) {
            mainMap.release(request.firstPage, request.heldPages);
        } else if (spareMap != null) {
            spareMap.release(request.firstPage, request.heldPages);
        }
    }

    boolean hasSpare() {
        return spare != null;
    }

    /** Gives the spare region back to the kernel if nothing has used it since the last call. */
    void trim() {
        if (!spareWasUsed && takenSparePages() == 0) {
            unmapSpare();
        }
        spareWasUsed = false;
    }

    void free() {
        main.free();
        unmapSpare();
    }

    private boolean usesMain(boolean pinned) {
        return pinned || !mainIsForRdma;
    }

    private int takenSparePages() {
        return spareMap == null ? 0 : spareMap.takenCount();
    }

    private boolean takeSpare(Request request, int pages) {
        if (spare == null || spareMap == null) {
            spareMap = new PageMap(sparePages);
            try {
                spare = Region.allocate((long) sparePages * PAGE_BYTES);
            } catch (IOException _) {
                // The kernel may refuse so much address space. The main region is then all that there is.
                return take(request, pages, main, mainMap);
            }
        }
        spareWasUsed = true;
        request.inSpare = true;
        return take(request, pages, spare, spareMap);
    }

    private static boolean take(Request request, int pages, Region region, PageMap map) {
        int first = map.take(pages);
        if (first == PageMap.NO_ROOM) {
            return false;
        }
        request.firstPage = first;
        request.heldPages = pages;
        request.slot.data.set(region, (long) first * PAGE_BYTES, request.transferBytes);
        return true;
    }

    private void unmapSpare() {
        if (spare != null) {
            spare.free();
        }
        spare = null;
        spareMap = null;
    }
}
