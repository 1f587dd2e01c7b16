package io.nvmf4j.rdma.verbs;

/**
 * An event of the connection manager.
 *
 * @param id for a connection request, a new id that the receiver must close
 * @param status 0, a negated error number, or InfiniBand's reason for a rejection
 * @param initiatorDepth how many RDMA READs the peer lets this side have in flight
 */
@SuppressWarnings("ArrayRecordComponent") // Events are never compared, and the array is not shared.
public record CmEvent(Type type, CmId id, int status, byte[] privateData, int initiatorDepth) {
    public static final int REJECTED_NO_LISTENER = 8;
    public static final int REJECTED_STALE = 10;
    public static final int REJECTED_BY_PEER = 28;

    public enum Type {
        ADDRESS_RESOLVED,
        ADDRESS_ERROR,
        ROUTE_RESOLVED,
        ROUTE_ERROR,
        CONNECT_REQUEST,
        CONNECT_ERROR,
        UNREACHABLE,
        REJECTED,
        ESTABLISHED,
        DISCONNECTED,
        DEVICE_REMOVAL,
        ADDRESS_CHANGE
    }
}
