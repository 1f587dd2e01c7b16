package io.nvmf4j.backends.file;

import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.backends.file.SyncRecord.State;
import io.nvmf4j.backends.worker.WorkerPool;
import io.nvmf4j.core.log.QuietLog;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.os.Errno;
import java.lang.System.Logger.Level;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * The blocking operations on an open file or device, for any thread but a reactor. Each returns 0 or a positive errno,
 * and allocates nothing unless it fails.
 *
 * <p>They are system calls on the one descriptor that holds the lock. A {@code FileChannel} would need a second
 * descriptor and would hide errno, and an interrupt of one thread would close it for all.
 */
final class FileIo {
    private static final int CHUNK_BYTES = 1 << 20;
    private static final long ZEROES =
            Arena.global().allocate(CHUNK_BYTES, Region.PAGE_BYTES).address();
    private static final String REOPEN =
            "open it again: restart the target, or with --config reload with enabled = false and then true";
    private static final String REPAIR = "Repair the storage, then " + REOPEN;
    private static final int PUNCH = Abi.FALLOC_FL_PUNCH_HOLE | Abi.FALLOC_FL_KEEP_SIZE;
    private static final int ZERO = Abi.FALLOC_FL_ZERO_RANGE | Abi.FALLOC_FL_KEEP_SIZE;

    final GroupSync groupSync = new GroupSync(this::syncOnce);
    final TruncationTracker truncation;
    private final OpenFile storage;
    private final QuietLog failures;
    private final Errno syncErrno = new Errno();
    private final AtomicInteger runningFallocates = new AtomicInteger();
    private final DeletionDetector deletion;
    private final AtomicReference<@Nullable String> flushFailure = new AtomicReference<>();
    private volatile @Nullable SyncRecord record;

    FileIo(OpenFile storage, DeletionDetector deletion, QuietLog failures) {
        this.storage = storage;
        this.deletion = deletion;
        this.failures = failures;
        this.truncation = new TruncationTracker(storage);
    }

    Optional<SyncRecord> record() {
        return Optional.ofNullable(record);
    }

    void setRecord(SyncRecord next) {
        record = next;
        if (groupSync.hasFailed()) {
            next.set(State.FAILED);
        }
    }

    /** Syncs for the last time, if there is a record to tell the next run the result. */
    void recordCleanClose() {
        record().ifPresent(kept -> kept.set(flush() == 0 ? State.CLOSED : State.FAILED));
    }

    /** The first event that may have lost data, with the remedy. A reactor may call this. */
    Optional<String> flushFailure() {
        return Optional.ofNullable(flushFailure.get());
    }

    /** Checks whether the storage was deleted or truncated, and if so fails every later flush. */
    boolean detectLoss(Errno errno) {
        if (!storage.readOnly() && deletion.isDeleted()) {
            recordState(State.FAILED);
            failFlushes(
                    Errno.EIO,
                    "it was deleted, or another file was moved over it",
                    "Put the right file at its path, then reload or open it again");
            return true;
        }
        return detectShrink(errno);
    }

    /** Whether a discard or a Write Zeroes may be holding the inode's lock. */
    boolean isFallocateRunning() {
        return runningFallocates.get() > 0;
    }

    boolean isAligned(long address) {
        return !storage.direct() || (address & storage.blockSize() - 1) == 0;
    }

    WorkerPool.Runner newRunner() {
        Errno errno = new Errno();
        return request -> run(errno, request);
    }

    /** Runs the sync that a request waits for. Its {@code channelState} is its {@link GroupSync#ticket}. */
    int runSync(BackendRequest request) {
        return groupSync.sync(request.channelState);
    }

    /** Runs a request. Its {@code channelState} is the count of bytes that are already transferred. */
    private int run(Errno errno, BackendRequest request) {
        if (storage.readOnly() && request.operation != Operation.READ && request.operation != Operation.FLUSH) {
            return Errno.EROFS;
        }
        int result = switch (request.operation) {
            case READ, WRITE -> transferRest(errno, request);
            case DISCARD -> discard(errno, request.offsetBytes, request.lengthBytes);
            case WRITE_ZEROES -> writeZeroes(errno, request.offsetBytes, request.lengthBytes);
            case FLUSH -> flush();
        };
        if (result != 0) {
            return failed(request, result);
        }
        return request.needsSync() ? flush() : 0;
    }

    /** Logs a request's failure, and returns the errno. A reactor may call this. */
    int failed(BackendRequest request, int errno) {
        // A write that failed on a full disk has lost nothing. Freeing space must be enough to continue.
        if (request.needsSync() && errno != Errno.ENOSPC && errno != Errno.EDQUOT) {
            failFlushes(errno, "a durable write failed: " + Errno.describe(errno), REPAIR);
        }
        failures.problem(
                Level.WARNING,
                request.operation + " failed: " + Errno.describe(errno),
                "at offset " + request.offsetBytes);
        return errno;
    }

    /** Reads or writes aligned memory. It fails for a range whose data a truncation may have cut off. */
    private int transfer(Errno errno, boolean write, long address, long offsetBytes, long lengthBytes) {
        long endBytes = offsetBytes + lengthBytes;
        if (write
                && truncation.needsCheckBeforeWrite(endBytes)
                && detectShrink(errno)
                && !truncation.isIntact(endBytes)) {
            return Errno.EIO;
        }
        for (long done = 0; done < lengthBytes; ) {
            long count = write
                    ? Posix.pwrite(errno, storage.fd(), address + done, lengthBytes - done, offsetBytes + done)
                    : Posix.pread(errno, storage.fd(), address + done, lengthBytes - done, offsetBytes + done);
            if (count > 0) {
                done += count;
            } else if (count != -Errno.EINTR) {
                return !write && detectShrink(errno) || count == 0 ? Errno.EIO : (int) -count;
            }
        }
        boolean lost = !write
                && truncation.isSuspected()
                && detectShrink(errno)
                && (!truncation.isIntact(endBytes) || truncation.mayBeHole(address, lengthBytes));
        return lost ? Errno.EIO : 0;
    }

    /** Transfers memory of any kind or alignment, through a bounce buffer that it allocates. */
    int transferCopy(Errno errno, boolean write, MemorySegment data, long offsetBytes) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment buffer = arena.allocate(Math.min(data.byteSize(), CHUNK_BYTES), Region.PAGE_BYTES);
            for (long done = 0; done < data.byteSize(); done += CHUNK_BYTES) {
                long lengthBytes = Math.min(data.byteSize() - done, CHUNK_BYTES);
                if (write) {
                    MemorySegment.copy(data, done, buffer, 0, lengthBytes);
                }
                int result = transfer(errno, write, buffer.address(), offsetBytes + done, lengthBytes);
                if (result != 0) {
                    return result;
                }
                if (!write) {
                    MemorySegment.copy(buffer, 0, data, done, lengthBytes);
                }
            }
            return 0;
        }
    }

    int flush() {
        return groupSync.sync(groupSync.ticket());
    }

    /**
     * Punches a hole. Storage that cannot do that keeps its data, which a hint allows; writing zeroes would fill a
     * sparse file. A device's own discard is not used, since it leaves the contents undefined.
     */
    int discard(Errno errno, long offsetBytes, long lengthBytes) {
        int result = fallocate(errno, PUNCH, offsetBytes, lengthBytes);
        return isUnsupported(result) ? 0 : result;
    }

    int writeZeroes(Errno errno, long offsetBytes, long lengthBytes) {
        int result = fallocate(errno, ZERO, offsetBytes, lengthBytes);
        if (isUnsupported(result) || result == Errno.ENOSPC) {
            result = fallocate(errno, PUNCH, offsetBytes, lengthBytes);
        }
        if (!isUnsupported(result)) {
            return result;
        }
        result = 0;
        for (long done = 0; done < lengthBytes && result == 0; done += CHUNK_BYTES) {
            result = transfer(errno, true, ZEROES, offsetBytes + done, Math.min(lengthBytes - done, CHUNK_BYTES));
        }
        return result;
    }

    private int transferRest(Errno errno, BackendRequest request) {
        boolean write = request.operation == Operation.WRITE;
        long address = request.data.address();
        long done = request.channelState;
        return isAligned(address)
                ? transfer(errno, write, address + done, request.offsetBytes + done, request.data.lengthBytes() - done)
                : transferCopy(errno, write, request.data.slice(), request.offsetBytes);
    }

    /** On tmpfs it works in steps, because a write that a reactor has already begun waits for the same inode lock. */
    private int fallocate(Errno errno, int mode, long offsetBytes, long lengthBytes) {
        long stepBytes = storage.stat().isInMemory() ? 4L * CHUNK_BYTES : lengthBytes;
        runningFallocates.incrementAndGet();
        try {
            for (long done = 0; done < lengthBytes; ) {
                int result = Posix.fallocate(
                        errno, storage.fd(), mode, offsetBytes + done, Math.min(stepBytes, lengthBytes - done));
                if (result == 0) {
                    done += stepBytes;
                } else if (result != -Errno.EINTR) {
                    return -result;
                }
            }
            return 0;
        } finally {
            runningFallocates.decrementAndGet();
        }
    }

    private int syncOnce() {
        if (storage.readOnly()) {
            return 0;
        }
        recordState(State.SYNCING);
        int result;
        do {
            result = Posix.fdatasync(syncErrno, storage.fd());
        } while (result == -Errno.EINTR);
        if (result < 0) {
            recordState(State.FAILED);
            failFlushes(-result, "a sync failed: " + Errno.describe(-result), REPAIR);
            return -result;
        }
        if (detectLoss(syncErrno)) {
            return Errno.EIO;
        }
        recordState(State.OPEN);
        return 0;
    }

    private void recordState(State state) {
        SyncRecord kept = record;
        if (kept != null) {
            kept.set(state);
        }
    }

    private boolean detectShrink(Errno errno) {
        if (!truncation.check(errno)) {
            return false;
        }
        recordState(State.TRUNCATED);
        failFlushes(Errno.EIO, "it shrank while it was served", "Restore its contents, then " + REOPEN);
        return true;
    }

    private void failFlushes(int errno, String event, String remedy) {
        groupSync.fail(errno);
        if (flushFailure.compareAndSet(null, event + ". " + remedy)) {
            failures.problem(
                    Level.WARNING,
                    event,
                    "data may be lost, so flushes and durable writes fail from now on. " + remedy);
        }
    }

    /** A block device returns EINVAL for a range that is not aligned to its own block size. */
    private static boolean isUnsupported(int errno) {
        return errno == Errno.EOPNOTSUPP || errno == Errno.ENOSYS || errno == Errno.EINVAL;
    }
}
