package io.nvmf4j.proto.admin;

import io.nvmf4j.proto.Field;

/** The SMART / Health Information log page (LID 02h, Base 2.2 section 5.1.12). */
public final class HealthLog {
    public static final Field CRITICAL_WARNING = new Field(0, 1);
    public static final Field AVAILABLE_SPARE = new Field(3, 1);
    public static final Field DATA_UNITS_READ = new Field(32, 16);
    public static final Field DATA_UNITS_WRITTEN = new Field(48, 16);
    public static final Field READ_COMMANDS = new Field(64, 16);
    public static final Field WRITE_COMMANDS = new Field(80, 16);
    public static final Field MEDIA_ERRORS = new Field(160, 16);

    public static final int BYTES = 512;

    /** A bit of the critical warning. */
    public static final int RELIABILITY_DEGRADED = 1 << 2;

    /** Data is counted in thousands of 512-byte units, rounded up. */
    public static final int DATA_UNIT_BYTES = 512_000;

    private HealthLog() {}
}
