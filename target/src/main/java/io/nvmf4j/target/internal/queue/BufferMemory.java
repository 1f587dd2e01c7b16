package io.nvmf4j.target.internal.queue;

import static io.nvmf4j.core.memory.Region.PAGE_BYTES;

import io.nvmf4j.core.memory.Region;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/**
 * The memory behind one poll group's {@link BufferPool}s. Its reactor owns it. RDMA can use only the main region, which
 * is registered with the devices. TCP shares the main region until the target listens on RDMA. TCP also has a much
 * larger spare region, which is mapped only while it is needed.
 */
public final class BufferMemory {
    /** The region that devices and backends register. */
    public final Region main;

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

    public void reserveMainForRdma() {
        mainIsForRdma = true;
    }

    int pageCount(boolean pinned) {
        return (usesMain(pinned) ? mainMap.pageCount : 0) + (pinned ? 0 : sparePages);
    }

    int freePages(boolean pinned) {
        return (usesMain(pinned) ? mainMap.freeCount() : 0) + (pinned ? 0 : sparePages - takenSparePages());
    }

    public int heldPages() {
        return mainMap.takenCount() + takenSparePages();
    }

    /** Puts that many adjacent pages in the request's slot, or returns false. */
    boolean take(TargetRequest request, int pages, boolean pinned) {
        request.inSpare = false;
        return usesMain(pinned) && take(request, pages, main, mainMap) || !pinned && takeSpare(request, pages);
    }

    void release(TargetRequest request) {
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

    public void free() {
        main.free();
        unmapSpare();
    }

    private boolean usesMain(boolean pinned) {
        return pinned || !mainIsForRdma;
    }

    private int takenSparePages() {
        return spareMap == null ? 0 : spareMap.takenCount();
    }

    private boolean takeSpare(TargetRequest request, int pages) {
        if (spare == null || spareMap == null) {
            spareMap = new PageMap(sparePages);
            try {
                spare = Region.allocate((long) sparePages * PAGE_BYTES, main.node());
            } catch (IOException _) {
                // The kernel may refuse this much address space. Then only the main region is available.
                return take(request, pages, main, mainMap);
            }
        }
        spareWasUsed = true;
        request.inSpare = true;
        return take(request, pages, spare, spareMap);
    }

    private static boolean take(TargetRequest request, int pages, Region region, PageMap map) {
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
