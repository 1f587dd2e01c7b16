package io.nvmf4j.core.transport;

/**
 * One queue of a host, owned by one reactor. Calls gather work that the transport submits when the reactor flushes. No
 * handler method runs inside a call on the queue. Teardown is always {@link #disconnect}, {@code onDrained},
 * {@link #destroy}.
 */
public interface HostQueue {
    /** How many commands may be outstanding. */
    int slotCount();

    Slot slot(int index);

    /**
     * Sends {@code slot.command}, whose id and SGL the transport fills in. {@code slot.data} is empty or lies in a
     * registered region, and {@code command.sendsData()} gives its direction. The slot and its data are the transport's
     * until {@code onResponse} or {@code onDrained}.
     */
    void send(Slot slot);

    /** Ends the connection. From now on send does nothing, and {@code onDrained} is the only report. Idempotent. */
    void disconnect();

    /** Frees the queue. Called once, after {@code onDrained}. The owning reactor may be closed as soon as it returns. */
    void destroy();

    /** The host's side of a queue. Called on the owning reactor. */
    interface Handler {
        /** Follows every connect that succeeds, and no other. */
        void onOpened(HostQueue queue);

        /**
         * {@code slot.completion} is set, and the slot and its data are the host's again; it may send on the slot from
         * inside this call. Data that failed its digest shows as Transient Transport Error.
         */
        void onResponse(Slot slot);

        /** The connection is gone, and the transport has itself begun to {@link #disconnect}. */
        void onDisconnected(String reason);

        /** No slot's data will be touched again. Commands without a response will get none. */
        void onDrained();
    }
}
