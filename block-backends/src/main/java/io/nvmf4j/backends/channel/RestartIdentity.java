package io.nvmf4j.backends.channel;

import java.io.IOException;
import java.nio.file.Path;
import java.util.Optional;

/**
 * What a backend can tell a restarted target about the storage: whether it has the same lock and the same cache as
 * before, and whether writes were lost. The target promises hosts nothing about a backend without this interface.
 */
public interface RestartIdentity {
    /**
     * Identifies the exclusive lock that this process holds on the storage, or is empty. Two processes return the same
     * value only if the second cannot get the lock while a write of the first can still reach the storage.
     */
    String lockIdentity();

    /** Identifies the caches that hold unflushed writes. It changes with a reboot or a reattachment of the device. */
    String cacheIdentity();

    /**
     * Returns a cache identity that also changes if the last run with this state directory may have lost writes. From
     * the first call on, the backend records in that directory what the next run needs to decide this. It may block.
     */
    default String resumeCache(Path stateDirectory) throws IOException {
        return cacheIdentity();
    }

    /** How often {@link #resumeCache} has found that the storage lost flushed data by shrinking. It must not block. */
    default int truncations() {
        return 0;
    }

    /** False only if no sync has failed since the storage was opened. It must not block. */
    default boolean mayHaveLostWrites() {
        return true;
    }

    /** The reason why every flush fails until the storage is reopened, with the remedy. It must not block. */
    default Optional<String> flushFailure() {
        return Optional.empty();
    }

    /** Checks for data loss that no request has found yet. {@link #flushFailure} then reports it. It may block. */
    default void inspect() {}

    /** Checks whether the storage was deleted or unplugged, or its path now leads to other storage. It may block. */
    default boolean isReplaced() {
        return false;
    }

    /** Empty unless the backend's identity is derived from what the kernel reports about a file. */
    default Optional<FileKey> fileKey() {
        return Optional.empty();
    }
}
