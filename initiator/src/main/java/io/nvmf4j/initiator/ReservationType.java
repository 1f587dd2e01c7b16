package io.nvmf4j.initiator;

/** Which hosts a reservation allows to read and write. A flush counts as a write. */
public enum ReservationType {
    /** The holder writes, and anyone reads. */
    WRITE_EXCLUSIVE,

    /** Only the holder reads and writes. */
    EXCLUSIVE_ACCESS,

    /** Registrants write, and anyone reads. It ends when its holder unregisters. */
    WRITE_EXCLUSIVE_REGISTRANTS_ONLY,

    /** Only registrants read and write. It ends when its holder unregisters. */
    EXCLUSIVE_ACCESS_REGISTRANTS_ONLY,

    /** Registrants write, and anyone reads. Every registrant holds it. */
    WRITE_EXCLUSIVE_ALL_REGISTRANTS,

    /** Only registrants read and write. Every registrant holds it. */
    EXCLUSIVE_ACCESS_ALL_REGISTRANTS;

    /** The Reservation Type (RTYPE) in commands and reports. The constants are in its order. */
    @SuppressWarnings("EnumOrdinal")
    int code() {
        return ordinal() + 1;
    }
}
