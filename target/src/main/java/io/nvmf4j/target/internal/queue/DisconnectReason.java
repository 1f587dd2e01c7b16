package io.nvmf4j.target.internal.queue;

import java.util.Locale;

/** Why a controller ended. The names are metric labels, and so are part of the public interface. */
public enum DisconnectReason {
    /** The host shut it down first. */
    SHUTDOWN,
    /** Its connection ended without a shutdown. */
    DISCONNECTED,
    KEEP_ALIVE,
    /** The host ended it with an End Controller command on another controller. */
    FENCED,
    /** The host is no longer allowed. */
    REVOKED,
    /** Its subsystem or listener went away. */
    REMOVED,
    /** The host or the transport broke the protocol. */
    ERROR,
    /** Another target took over shared storage of its subsystem. */
    DEPOSED;

    public String label() {
        return name().toLowerCase(Locale.ROOT);
    }
}
