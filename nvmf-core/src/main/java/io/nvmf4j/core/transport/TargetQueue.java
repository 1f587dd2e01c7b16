package io.nvmf4j.core.transport;

import java.util.concurrent.CompletableFuture;

/**
 * The transport's part of a target's queue pair. One reactor owns it. Calls only queue work, which the transport
 * submits at the end of the turn. No handler method runs inside a call on the queue.
 *
 * <p>A slot belongs to the target from {@code onCommand} until {@link #respond}, except between {@link #fetch} and
 * {@code onFetched}. Teardown is always {@link #disconnect}, {@code onDrained}, {@link #destroy}.
 */
public interface TargetQueue {
    /** Slot indexes are below this. It may exceed the queue size: a command can arrive before a slot is released. */
    int slotCount();

    /** Transfers the host's data into {@code slot.data}, which is pool memory and no longer than the SGL describes. */
    void fetch(Slot slot);

    /**
     * Sends {@code slot.completion}. If {@code withData}, it first sends {@code slot.data}, which is pool memory, and
     * {@code onSent} follows. Otherwise the transport takes back the slot and its in-capsule buffer at once, and no
     * callback follows.
     */
    void respond(Slot slot, boolean withData);

    /**
     * Ends the connection without waiting for the peer. Queued responses are sent if that is possible at once.
     * Afterwards fetch and respond do nothing, and {@code onDrained} is the only callback. Idempotent.
     */
    void disconnect();

    /**
     * Frees the queue with its in-capsule buffers. Called once, after {@code onDrained}, when no backend uses those
     * buffers any more. The future completes on any thread.
     */
    CompletableFuture<Void> destroy();

    /** The target's callbacks. They are called on the owning reactor. */
    interface Handler extends TeardownHandler {
        void onOpened(TargetQueue queue);

        /** The queue could not be opened. The transport has already released its resources. */
        void onOpenFailed(String reason);

        /**
         * A command arrived, with {@code describedBytes} and {@code transportStatus} set. {@code slot.data} is empty
         * unless the command has in-capsule data. That data is complete, page-aligned, and valid until the response.
         */
        void onCommand(Slot slot);

        /** The fetch ended; {@code transportStatus} says whether the data can be trusted. */
        void onFetched(Slot slot);

        /** A response's data was sent, and the target owns its buffer again. The slot is reused after this call. */
        void onSent(Slot slot);
    }
}
