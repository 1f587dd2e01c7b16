package io.nvmf4j.core.memory;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.os.Libc;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * The budget for memory that the kernel pins (RLIMIT_MEMLOCK): RDMA memory regions, the rings of RDMA queues, and
 * io_uring's fixed buffers. Code reserves here before it pins memory. Like the kernel, it counts each reservation in whole
 * pages. The host and the target size their pools and queues from what is available. Thread-safe.
 */
public final class LockedMemory {
    public static final long UNLIMITED = Long.MAX_VALUE;

    /** The usual default limit. It is enough for a host or a target. */
    public static final long ENOUGH_BYTES = 8 << 20;

    public static final String REMEDY = "Raise it with 'ulimit -l unlimited', LimitMEMLOCK=infinity in a systemd unit,"
            + " or '--ulimit memlock=-1' for Docker";

    private static final int RLIMIT_MEMLOCK = 8;
    private static final int CAP_IPC_LOCK = 14;
    private static final LockedMemory PROCESS = new LockedMemory(processLimit());

    private final long limitBytes;
    private final int pageBytes;
    private long reservedBytes;

    public LockedMemory(long limitBytes) {
        this(limitBytes, Libc.call("getpagesize"));
    }

    public LockedMemory(long limitBytes, int pageBytes) {
        this.limitBytes = limitBytes;
        this.pageBytes = pageBytes;
    }

    public static LockedMemory ofProcess() {
        return PROCESS;
    }

    public long limitBytes() {
        return limitBytes;
    }

    /** The kernel's page size. */
    public int pageBytes() {
        return pageBytes;
    }

    /** What a reservation of this size takes from the budget. */
    public long wholePages(long bytes) {
        return Math.ceilDiv(bytes, pageBytes) * pageBytes;
    }

    /** An eighth of the limit is held back for what is pinned without a reservation, such as io_uring's rings. */
    public synchronized long availableBytes() {
        return limitBytes - limitBytes / 8 - reservedBytes;
    }

    public synchronized boolean tryReserve(long bytes) {
        if (wholePages(bytes) > availableBytes()) {
            return false;
        }
        reservedBytes += wholePages(bytes);
        return true;
    }

    public void reserve(long bytes, String purpose) throws IOException {
        if (!tryReserve(bytes)) {
            throw shortage(bytes, purpose);
        }
    }

    public synchronized void release(long bytes) {
        reservedBytes -= wholePages(bytes);
    }

    /** The exception for a reservation that does not fit. It says how to raise the limit. */
    public IOException shortage(long bytes, String purpose) {
        String seen = "cannot lock " + Text.bytes(wholePages(bytes)) + " for " + purpose + ": the memlock limit is "
                + Text.bytes(limitBytes) + ", of which " + Text.bytes(availableBytes()) + " is left";
        return FailureCause.MEMLOCK.failure(seen, REMEDY);
    }

    private static long processLimit() {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment limits = arena.allocate(JAVA_LONG, 2);
            Libc.call("getrlimit", RLIMIT_MEMLOCK, limits.address());
            long soft = limits.get(JAVA_LONG, 0);
            return soft < 0 || mayExceedLimit() ? UNLIMITED : soft;
        }
    }

    /** CAP_IPC_LOCK lifts the limit, but only in the initial user namespace, which maps every user id. */
    private static boolean mayExceedLimit() {
        try {
            Path userMap = Path.of("/proc/self/uid_map");
            boolean firstNamespace =
                    !Files.exists(userMap) || Files.readString(userMap).contains("4294967295");
            return firstNamespace
                    && Files.readAllLines(Path.of("/proc/self/status")).stream()
                            .filter(line -> line.startsWith("CapEff:"))
                            .map(line -> Long.parseUnsignedLong(
                                    line.substring("CapEff:".length()).strip(), 16))
                            .anyMatch(capabilities -> (capabilities >>> CAP_IPC_LOCK & 1) != 0);
        } catch (IOException e) {
            return false;
        }
    }
}
