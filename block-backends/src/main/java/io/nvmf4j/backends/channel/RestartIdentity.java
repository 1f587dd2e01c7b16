package io.nvmf4j.backends.channel;

import java.io.IOException;
import java.nio.file.Path;
import java.util.Optional;

/** What a backend can vouch for across a restart of the target. A backend without it vouches for nothing. */
public interface RestartIdentity {
    /**
     * Names the exclusive lock that this process holds on the storage, or is empty. Two processes give the same name only
     * if the second cannot get the lock while a write of the first can still land.
     */
    String lockIdentity();

    /** Names the caches that hold unflushed writes. It changes with a reboot, and when the device is attached again. */
    String cacheIdentity();

    /**
     * The name of the caches, which also changes if the last run with this state directory may have lost writes. From the
     * first call on, the backend keeps in that directory what the next run needs to tell. It may block.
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

    /** Why every flush fails until the storage is opened again, with the remedy. It must not block. */
    default Optional<String> flushFailure() {
        return Optional.empty();
    }

    /** Looks for a loss that no request has met yet, which {@link #flushFailure} then reports. It may block. */
    default void inspect() {}

    /** Looks whether the storage was deleted or unplugged, or its path now leads to other storage. It may block. */
    default boolean isReplaced() {
        return false;
    }

    /** Empty unless the identity follows from a file, and so from what the kernel reports of it. */
    default Optional<FileKey> fileKey() {
        return Optional.empty();
    }
}
