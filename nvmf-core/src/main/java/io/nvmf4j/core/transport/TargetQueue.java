package io.nvmf4j.core.transport;

import java.util.concurrent.CompletableFuture;

/**
 * One queue of a target, owned by one reactor. Calls gather work that the transport submits at the end of the turn. No
 * handler method runs inside a call on the queue.
 *
 * <p>A slot belongs to the target from {@code onCommand} until {@link #respond}, except between {@link #fetch} and
 * {@code onFetched}. Teardown is always {@link #disconnect}, {@code onDrained}, {@link #destroy}.
 */
public interface TargetQueue {
    /** Slot indexes are below this. It may exceed the entries, since a command can overtake the previous release. */
    int slotCount();

    /** Moves the host's data into {@code slot.data}: pool memory, of at most the described length. */
    void fetch(Slot slot);

    /**
     * Sends {@code slot.completion}, after {@code slot.data} (pool memory) if {@code withData}. Without data, the slot and
     * its in-capsule buffer are the transport's again at once, and nothing more is reported. With data, {@code onSent}
     * follows.
     */
    void respond(Slot slot, boolean withData);

    /**
     * Ends the connection, without waiting for the peer. Responses gathered before are sent if they can be at once. From
     * now on fetch and respond do nothing, and {@code onDrained} is the only report. Idempotent.
     */
    void disconnect();

    /**
     * Frees the queue with its in-capsule buffers. Called once, after {@code onDrained}, when no backend uses those
     * buffers any more. The future completes on any thread.
     */
    CompletableFuture<Void> destroy();

    /** The target's side of a queue. Called on the owning reactor. */
    interface Handler {
        void onOpened(TargetQueue queue);

        /** The queue never opened, and the transport has already released what it took. */
        void onOpenFailed(String reason);

        /**
         * A command arrived, with {@code describedBytes} and {@code transportStatus} set. {@code slot.data} is empty,
         * unless the data came in the capsule: then it is all there, page-aligned, and stays until the response.
         */
        void onCommand(Slot slot);

        /** The fetch ended; {@code transportStatus} says whether the data can be trusted. */
        void onFetched(Slot slot);

        /** The data of a response has left, and its buffer is the target's again. The slot is reused after this call. */
        void onSent(Slot slot);

        /** The connection is gone, and the transport has itself begun to {@link #disconnect}. */
        void onDisconnected(String reason, DisconnectKind kind);

        /** The transport will touch no pool memory again. Fetches and responses that were not reported never will be. */
        void onDrained();
    }
}
