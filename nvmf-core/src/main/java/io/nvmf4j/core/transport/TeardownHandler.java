package io.nvmf4j.core.transport;

/** The callbacks with which a host's or a target's queue ends. They are called on the owning reactor. */
public interface TeardownHandler {
    /** The connection was lost. The transport has already begun to disconnect. */
    void onDisconnected(String reason, DisconnectKind kind);

    /** The transport will not access any slot's data again. Pending commands, fetches and responses get no callback. */
    void onDrained();
}
