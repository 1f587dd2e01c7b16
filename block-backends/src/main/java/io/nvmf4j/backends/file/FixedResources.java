package io.nvmf4j.backends.file;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import io.nvmf4j.backends.generated.Liburing;
import io.nvmf4j.backends.generated.iovec;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.Region;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.BitSet;
import org.jspecify.annotations.Nullable;

/**
 * The fixed files and the fixed buffer of one io_uring. They save the kernel a reference count and the pinning of pages
 * for each I/O. I/O still works on whatever cannot be registered. The ring's reactor owns this.
 */
final class FixedResources {
    /** Registering makes the whole pool resident, so an idle target does not do it. */
    static final int TRANSFERS_BEFORE_PINNING = 4096;

    private static final int FILES = 64;

    /** Larger pools are not registered, because the reactor blocks while the pages are faulted in. */
    private static final long MAX_POOL_BYTES = 128L << 20;

    private final MemorySegment ring;
    private final BitSet usedFiles = new BitSet();
    private final boolean hasFileTable;
    private final boolean registersWhileBusy;
    private int transfers;

    /** The pool that is registered as the fixed buffer. */
    @Nullable
    Region buffer;

    /** Before Linux 5.13, registering a buffer waits for all I/O on the ring, and so would block the reactor. */
    FixedResources(MemorySegment ring, boolean registersWhileBusy) {
        this.ring = ring;
        this.registersWhileBusy = registersWhileBusy;
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment none = arena.allocate(JAVA_INT, FILES).fill((byte) -1);
            hasFileTable = Liburing.io_uring_register_files(ring, none, FILES) == 0;
        }
    }

    /** Returns the file's index, or -1. */
    int addFile(int fd) {
        int index = usedFiles.nextClearBit(0);
        if (!hasFileTable || index >= FILES || !setFile(index, fd)) {
            return -1;
        }
        usedFiles.set(index);
        return index;
    }

    /** A file must be removed, because the table keeps it open and so locked. */
    void removeFile(int index) {
        if (index >= 0 && setFile(index, -1)) {
            usedFiles.clear(index);
        }
    }

    /** Whether a transfer in this region can use the fixed buffer. Only direct I/O gains, since only it pins pages. */
    boolean covers(FileBackendChannel channel, Region region) {
        if (!channel.storage.direct() || !region.equals(channel.pool)) {
            return false;
        }
        if (buffer == null && transfers < TRANSFERS_BEFORE_PINNING && ++transfers == TRANSFERS_BEFORE_PINNING) {
            register(region);
        }
        return region.equals(buffer);
    }

    /** Called when the last channel with this pool closes, since the pool may then be freed. */
    void forget(Region pool) {
        if (pool.equals(buffer)) {
            Liburing.io_uring_unregister_buffers(ring);
            LockedMemory.ofProcess().release(pool.sizeBytes());
            buffer = null;
            transfers = 0;
        }
    }

    /**
     * Takes at most a quarter of the lockable memory that is left, because RDMA cannot work without it. It does not ask for
     * huge pages, since the reactor would wait while the kernel compacts memory for them.
     */
    private void register(Region pool) {
        LockedMemory budget = LockedMemory.ofProcess();
        if (!registersWhileBusy
                || pool.sizeBytes() > Math.min(MAX_POOL_BYTES, budget.availableBytes() / 4)
                || !budget.tryReserve(pool.sizeBytes())) {
            return;
        }
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment vector = iovec.allocate(arena);
            iovec.iov_base(vector, pool.segment());
            iovec.iov_len(vector, pool.sizeBytes());
            if (Liburing.io_uring_register_buffers(ring, vector, 1) == 0) {
                buffer = pool;
            } else {
                budget.release(pool.sizeBytes());
            }
        }
    }

    private boolean setFile(int index, int fd) {
        try (Arena arena = Arena.ofConfined()) {
            return Liburing.io_uring_register_files_update(ring, index, arena.allocateFrom(JAVA_INT, fd), 1) == 1;
        }
    }
}
