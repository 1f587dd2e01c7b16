package io.nvmf4j.rdma.verbs;

import org.jspecify.annotations.Nullable;

/**
 * An {@code ibv_async_event}.
 *
 * @param element the {@link RcQueuePair}, {@link CompletionQueue} or {@link SharedReceiveQueue} that it is about. It is
 *     null for an event of a port or of the device, and for an object of another library in this process.
 * @param port the port that it is about, or 0
 */
public record DeviceEvent(Type type, @Nullable Object element, int port) {
    /** Named as in libibverbs, without {@code IBV_EVENT_}. */
    public enum Type {
        QP_FATAL,
        QP_REQ_ERR,
        QP_ACCESS_ERR,
        QP_LAST_WQE_REACHED,
        COMM_EST,
        CQ_ERR,
        SRQ_ERR,
        DEVICE_FATAL,
        PORT_ACTIVE,
        PORT_ERR,
        LID_CHANGE,
        PKEY_CHANGE,
        SM_CHANGE,
        GID_CHANGE
    }
}
