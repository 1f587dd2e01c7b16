package io.nvmf4j.backends.file;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import java.io.IOException;
import java.lang.System.Logger.Level;
import org.jspecify.annotations.Nullable;

/**
 * Tracks whether the storage has shrunk while it was served, and how much of it is intact. The part that was cut off is
 * lost, even if the storage grows again. Thread-safe; a reactor may call only the methods that say so.
 */
final class TruncationTracker {
    private static final System.Logger LOG = System.getLogger(TruncationTracker.class.getName());
    private static final long NEVER = Long.MAX_VALUE;

    /** ntfs3 drops every page after a hole that it punches, so a discard there would trigger a detector. */
    private static final long NTFS3_SUPER_MAGIC = 0x7366_746eL;

    private final OpenFile storage;
    private volatile @Nullable TruncationDetector detector;

    /** The smallest size that the storage was seen to have since it shrank. */
    private volatile long remainingBytes = NEVER;

    TruncationTracker(OpenFile storage) {
        this.storage = storage;
        moveDetector(storage.sizeBytes());
    }

    /** Moves the detector to the end of storage that has grown to this size. */
    synchronized void moveDetector(long sizeBytes) {
        if (storage.stat().isDevice() || storage.stat().filesystemType() == NTFS3_SUPER_MAGIC) {
            return;
        }
        try {
            TruncationDetector next = TruncationDetector.map(storage.fd(), sizeBytes);
            check(new Errno());
            replaceDetector(next);
        } catch (IOException e) {
            LOG.log(
                    Level.WARNING,
                    storage.name() + ": " + e.getMessage() + ", so only its length will show a truncation");
        }
    }

    /** Unmaps the detector, which keeps the file open and so locked. */
    void close() {
        replaceDetector(null);
    }

    /** Whether {@link #check} would find a truncation. A reactor may call this; it costs one short system call. */
    boolean isSuspected() {
        TruncationDetector current = detector;
        // A detector that was replaced meanwhile has been unmapped.
        return remainingBytes != NEVER || current != null && current.isTriggered() && current == detector;
    }

    /**
     * Whether a write that ends here must wait for a {@link #check}. A write into the last page could restore the
     * length of a truncated file, and the next run would then see no loss. A reactor may call this.
     */
    boolean needsCheckBeforeWrite(long endBytes) {
        return remainingBytes != NEVER
                || !storage.stat().isDevice() && endBytes > TruncationDetector.lastPage(storage.sizeBytes());
    }

    /** Returns whether the storage has ever shrunk. */
    boolean check(Errno errno) {
        long servedBytes = storage.sizeBytes(); // Read first, because the storage may grow before lseek.
        boolean suspected = isSuspected();
        long foundBytes = Posix.lseek(errno, storage.fd(), 0, Abi.SEEK_END);
        if (foundBytes >= 0 && foundBytes < servedBytes) {
            shrinkTo(foundBytes);
        } else if (suspected) {
            shrinkTo(0); // The file has its length back, so the point of the cut is unknown.
        }
        return remainingBytes != NEVER;
    }

    boolean isIntact(long endBytes) {
        return endBytes <= remainingBytes;
    }

    /**
     * Whether blocks that were read from truncated storage may come from a hole. A write can have extended the file
     * before the truncation was seen. Each block of the hole that this leaves ends in a zero byte.
     */
    boolean mayBeHole(long address, long lengthBytes) {
        for (long end = storage.blockSize(); end <= lengthBytes; end += storage.blockSize()) {
            if (Libc.MEMORY.get(JAVA_BYTE, address + end - 1) == 0) {
                return true;
            }
        }
        return false;
    }

    private synchronized void shrinkTo(long lengthBytes) {
        remainingBytes = Math.min(remainingBytes, lengthBytes);
    }

    private void replaceDetector(@Nullable TruncationDetector next) {
        TruncationDetector last = detector;
        detector = next;
        if (last != null) {
            last.unmap();
        }
    }
}
