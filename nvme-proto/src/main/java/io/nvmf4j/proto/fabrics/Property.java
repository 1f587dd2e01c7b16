package io.nvmf4j.proto.fabrics;

import java.time.Duration;

/** The offsets and bits of the controller properties (Base 2.2 section 3.1.4). */
public final class Property {
    public static final int CAP = 0x00;
    public static final int VS = 0x08;
    public static final int CC = 0x14;
    public static final int CSTS = 0x1C;

    public static final int CC_ENABLE = 1;
    public static final int CC_SHUTDOWN_NORMAL = 1 << 14;
    public static final int CC_SHUTDOWN_MASK = 3 << 14;

    /** CSS, MPS and AMS, which are all zero for the NVM command set with 4 KiB pages and round robin. */
    public static final int CC_MODE_MASK = 0x3FF0;

    /** IOSQES 6 and IOCQES 4. */
    public static final int CC_ENTRY_SIZES = 0x46 << 16;

    public static final int CC_ENTRY_SIZES_MASK = 0xFF << 16;

    public static final int CSTS_READY = 1;
    public static final int CSTS_FATAL = 1 << 1;
    public static final int CSTS_SHUTDOWN_RUNNING = 1 << 2;
    public static final int CSTS_SHUTDOWN_COMPLETE = 2 << 2;
    public static final int CSTS_SHUTDOWN_MASK = 3 << 2;

    private static final long CAP_CONTIGUOUS_QUEUES = 1 << 16;
    private static final long CAP_NVM_COMMAND_SET = 1L << 37;
    private static final int TIMEOUT_UNIT_MILLIS = 500;

    private Property() {}

    public static long capabilities(int maxQueueEntries, Duration readyTimeout) {
        return maxQueueEntries - 1
                | CAP_CONTIGUOUS_QUEUES
                | readyTimeout.toMillis() / TIMEOUT_UNIT_MILLIS << 24
                | CAP_NVM_COMMAND_SET;
    }

    /** CAP.MQES. */
    public static int maxQueueEntries(long capabilities) {
        return ((int) capabilities & 0xFFFF) + 1;
    }

    /** CAP.TO. */
    public static Duration readyTimeout(long capabilities) {
        return Duration.ofMillis((capabilities >>> 24 & 0xFF) * TIMEOUT_UNIT_MILLIS);
    }

    /** CAP.MPSMIN, the unit of MDTS. */
    public static int minPageBytes(long capabilities) {
        return 4096 << (capabilities >>> 48 & 0xF);
    }

    public static int version(int major, int minor) {
        return major << 16 | minor << 8;
    }

    public static String describeVersion(int version) {
        return (version >>> 16) + "." + (version >>> 8 & 0xFF) + "." + (version & 0xFF);
    }
}
