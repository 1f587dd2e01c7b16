package io.nvmf4j.core.transport;

/** The ways in which a transport loses a connection. */
public enum DisconnectKind {
    /** The peer closed it in good order. */
    CLOSED_BY_PEER,
    /** The link failed, or the peer reset it or fell silent. */
    LINK_LOST,
    /** The peer broke the protocol, or an exception left the queue's state in doubt. */
    ERROR
}
