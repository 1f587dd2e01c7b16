package io.nvmf4j.backends.file;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import java.io.IOException;
import java.lang.System.Logger.Level;
import org.jspecify.annotations.Nullable;

/**
 * Whether some storage has shrunk while it was served, and what of it can still be trusted. What was cut off is lost,
 * even if the storage grows again. Thread-safe; a reactor may call only the methods that say so.
 */
final class TruncationTracker {
    private static final System.Logger LOG = System.getLogger(TruncationTracker.class.getName());
    private static final long NEVER = Long.MAX_VALUE;

    /** This driver drops every page behind a hole that it punches, so a discard would trigger a detector. */
    private static final long NTFS3_SUPER_MAGIC = 0x7366_746eL;

    private final OpenFile storage;
    private volatile @Nullable TruncationDetector detector;

    /** The least length that the storage was seen to have since it shrank. */
    private volatile long remainingBytes = NEVER;

    TruncationTracker(OpenFile storage) {
        this.storage = storage;
        watch(storage.sizeBytes());
    }

    /** Moves the detector to the end of storage that has grown to this size. */
    synchronized void watch(long sizeBytes) {
        if (storage.stat().isDevice() || storage.stat().filesystemType() == NTFS3_SUPER_MAGIC) {
            return;
        }
        try {
            TruncationDetector next = TruncationDetector.map(storage.fd(), sizeBytes);
            look(new Errno());
            replaceDetector(next);
        } catch (IOException e) {
            LOG.log(
                    Level.WARNING,
                    storage.name() + ": " + e.getMessage() + ", so only its length will show a truncation");
        }
    }

    /** The mapping keeps the file open, and so locked. */
    void close() {
        replaceDetector(null);
    }

    /** Whether {@link #look} would find a truncation, as far as a reactor can tell. It costs one short system call. */
    boolean isSuspected() {
        TruncationDetector asked = detector;
        // A detector that was replaced meanwhile has been unmapped.
        return remainingBytes != NEVER || asked != null && asked.isTriggered() && asked == detector;
    }

    /**
     * Whether a write that ends here must wait for a {@link #look}. One into the last page could give a truncated file
     * its length back, and the next run would then see no loss. A reactor may call this.
     */
    boolean mustPrecedeWrite(long endBytes) {
        return remainingBytes != NEVER
                || !storage.stat().isDevice() && endBytes > TruncationDetector.lastPage(storage.sizeBytes());
    }

    /** Returns whether the storage has ever shrunk. */
    boolean look(Errno errno) {
        long servedBytes = storage.sizeBytes(); // First, because it may grow between the two.
        boolean suspected = isSuspected();
        long foundBytes = Posix.lseek(errno, storage.fd(), 0, Abi.SEEK_END);
        if (foundBytes >= 0 && foundBytes < servedBytes) {
            shrinkTo(foundBytes);
        } else if (suspected) {
            shrinkTo(0); // It is long again, so nothing shows where it was cut.
        }
        return remainingBytes != NEVER;
    }

    boolean remains(long endBytes) {
        return endBytes <= remainingBytes;
    }

    /**
     * Whether blocks that were read from truncated storage may lie in a gap. A write can have extended the file before the
     * truncation was seen, and each block of such a gap ends in a zero.
     */
    boolean mayBeGap(long address, long lengthBytes) {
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
