package io.nvmf4j.backends.channel;

import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/**
 * A backend that several targets have open, such as a Ceph image. This target may use it only at times, usually while
 * it is the owner. A write is durable when it completes, so no target has a cache to lose. Thread-safe, and no method
 * blocks.
 */
public interface SharedStorage {
    /** The result of a request that was not started, because the storage is inaccessible. It is not an errno. */
    int REFUSED = 1 << 16;

    /**
     * The result of a request that may have taken effect, or still may. It cannot take effect after a later I/O of any
     * target.
     */
    int IN_DOUBT = REFUSED + 1;

    /** Called on the backend's threads, and must not block. */
    interface Observer {
        /** The storage may have become accessible or inaccessible. */
        void onAccessChanged();

        void onGrown();

        /**
         * This target has lost the storage against its will. Hosts may have retried on another target the commands that
         * are still queued here, so those must not run. The storage stays inaccessible until the future completes.
         */
        CompletableFuture<?> onOwnershipLost();
    }

    /** Whether this target may use the storage now. It allocates nothing. */
    boolean isAccessible();

    /** Why the storage is inaccessible. Empty if it is accessible, or if another target simply owns it. */
    Optional<String> problem();

    void watch(Observer observer);

    void unwatch(Observer observer);

    /**
     * Tells the other targets about this one.
     *
     * @param hostsDigest one word that identifies the connected hosts, or is empty while none can connect. Load
     *     balancing moves storage only to a target with the same digest, so that no host loses access.
     * @param description any text, which the other targets get from {@link #peers}
     */
    void announce(String hostsDigest, String description);

    /** The descriptions that the other live targets have announced. */
    List<String> peers();

    /** Gives up the storage for good. The future completes once another target has it, none will, or time is up. */
    CompletableFuture<?> leave();
}
