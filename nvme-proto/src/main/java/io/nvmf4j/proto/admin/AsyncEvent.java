package io.nvmf4j.proto.admin;

import java.util.Arrays;
import java.util.Optional;

/** The events that complete an Asynchronous Event Request (Base 2.2 section 5.1.2). */
public enum AsyncEvent {
    NAMESPACES_CHANGED(1 << 8, 0x00, Admin.LOG_CHANGED_NAMESPACES),
    ANA_CHANGED(1 << 11, 0x03, Admin.LOG_ANA),
    DISCOVERY_CHANGED(1 << 31, 0xF0, Admin.LOG_DISCOVERY),
    RESERVATION_NOTICE(0, 0x00, Admin.LOG_RESERVATIONS);

    private static final int NOTICE = 2;
    private static final int COMMAND_SET_STATUS = 6;

    private final int bit;
    private final int information;
    private final int logId;

    AsyncEvent(int bit, int information, int logId) {
        this.bit = bit;
        this.information = information;
        this.logId = logId;
    }

    /** Its bit in OAES and in the Asynchronous Event Configuration feature, or 0 if it is always enabled. */
    public int bit() {
        return bit;
    }

    /** The controller masks the event until the host has read this log page. */
    public int logId() {
        return logId;
    }

    public int result() {
        return logId << 16 | information << 8 | (this == RESERVATION_NOTICE ? COMMAND_SET_STATUS : NOTICE);
    }

    public static Optional<AsyncEvent> ofResult(long result) {
        return Arrays.stream(values())
                .filter(event -> event.result() == (result & 0xFF_FF07))
                .findFirst();
    }
}
