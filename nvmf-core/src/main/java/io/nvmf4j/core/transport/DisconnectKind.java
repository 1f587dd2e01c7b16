package io.nvmf4j.core.transport;

/** The ways in which a transport loses a connection. */
public enum DisconnectKind {
    /** The peer closed the connection normally. */
    CLOSED_BY_PEER,
    /** The link failed, or the peer reset the connection or stopped answering. */
    LINK_LOST,
    /** The peer violated the protocol, or an exception left the queue in an unknown state. */
    ERROR
}
