package io.nvmf4j.core.transport;

/**
 * The transport's part of a host's queue pair. One reactor owns it. Calls only queue work, which the transport submits
 * when the reactor flushes. No handler method runs inside a call on the queue. Teardown is always {@link #disconnect},
 * then {@code onDrained}, then {@link #destroy}.
 */
public interface HostQueue {
    /** How many commands may be outstanding. */
    int slotCount();

    Slot slot(int index);

    /**
     * Sends {@code slot.command}, after filling in its CID and SGL. {@code slot.data} is empty or lies in a registered
     * region, and {@code command.sendsData()} gives its direction. The transport owns the slot and its data until
     * {@code onResponse} or {@code onDrained}.
     */
    void send(Slot slot);

    /** Ends the connection. Afterwards send does nothing, and {@code onDrained} is the only callback. Idempotent. */
    void disconnect();

    /** Frees the queue. Called once, after {@code onDrained}. The owning reactor may be closed as soon as it returns. */
    void destroy();

    /** The host's callbacks. They are called on the owning reactor. */
    interface Handler extends TeardownHandler {
        /** Called once for each connect that succeeds. */
        void onOpened(HostQueue queue);

        /**
         * {@code slot.completion} is set, and the host owns the slot and its data again. It may send on the slot from
         * inside this call. A data digest error is reported as Transient Transport Error.
         */
        void onResponse(Slot slot);
    }
}
