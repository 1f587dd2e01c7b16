package io.nvmf4j.rdma.sim;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.ErrnoException;

/** The kernel's count of the pages that one process has pinned. Memory that is pinned twice counts twice. */
public final class Memlock {
    private long limitBytes = Long.MAX_VALUE;
    private int pageBytes = 4096;
    private long pinnedBytes;
    private long mostPinnedBytes;
    private int refusals;

    Memlock() {}

    /** Sets RLIMIT_MEMLOCK. Past it, whatever would pin memory fails with ENOMEM. */
    public Memlock limitBytes(long limit) {
        limitBytes = limit;
        return this;
    }

    /** Set it before anything is pinned. */
    public Memlock pageBytes(int bytes) {
        SimFabric.require(pinnedBytes == 0, "the page size was changed while memory was pinned");
        pageBytes = bytes;
        return this;
    }

    public int pageBytes() {
        return pageBytes;
    }

    public long pinnedBytes() {
        return pinnedBytes;
    }

    public long mostPinnedBytes() {
        return mostPinnedBytes;
    }

    /** How many calls have failed at the limit. */
    public int refusals() {
        return refusals;
    }

    void pin(String function, long bytes) throws ErrnoException {
        long rounded = Rings.roundUp(bytes, pageBytes);
        if (rounded > limitBytes - pinnedBytes) {
            refusals++;
            throw new ErrnoException(function, Errno.ENOMEM);
        }
        pinnedBytes += rounded;
        mostPinnedBytes = Math.max(mostPinnedBytes, pinnedBytes);
    }

    void unpin(long bytes) {
        pinnedBytes -= Rings.roundUp(bytes, pageBytes);
    }
}
