package io.nvmf4j.backends.channel;

import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/**
 * A backend that several targets have open, and that this one may use only at times. A write is durable when it completes,
 * so no target has a cache to lose. Thread-safe, and no method blocks.
 */
public interface SharedStorage {
    /** What a request completes with if it was not begun, because the storage is not accessible. It is no error number. */
    int REFUSED = 1 << 16;

    /** What a request completes with if it may have taken effect, or still may, but not after any later I/O anywhere. */
    int IN_DOUBT = REFUSED + 1;

    /** Called on the backend's threads, and must not block. */
    interface Observer {
        /** The storage became accessible or ceased to be, or may have. */
        void onAccessChanged();

        void onGrown();

        /**
         * The storage was taken away, so hosts may have sent again elsewhere what is still queued here. It stays
         * inaccessible until the future completes.
         */
        CompletableFuture<?> onOwnershipLost();
    }

    /** It allocates nothing. */
    boolean isAccessible();

    /** What keeps it from being accessible, unless that is only another target's turn. */
    Optional<String> problem();

    void watch(Observer observer);

    void unwatch(Observer observer);

    /**
     * Tells the other targets about this one.
     *
     * @param audience one word that names the connected hosts, or is empty while none can connect. Storage moves for the
     *     sake of balance only to a target with the same word, so that no host loses it.
     * @param card any text
     */
    void announce(String audience, String card);

    /** The cards of the other targets that are alive. */
    List<String> peers();

    /** Gives the storage up for good. The future completes once another target has it, none will, or time is up. */
    CompletableFuture<?> leave();
}
