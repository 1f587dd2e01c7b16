package io.nvmf4j.proto.nvm;

import io.nvmf4j.proto.Field;

/**
 * The Reservation Notification log page (LID 80h, Base 2.2 section 5.1.12). A read removes the oldest notification. A
 * page of zeroes means that there is none.
 */
public final class ReservationLog {
    public static final int BYTES = 64;

    /** Numbers a controller's notifications from 1. Those that it dropped for lack of room count too. */
    public static final Field COUNT = new Field(0, 8);

    public static final Field TYPE = new Field(8, 1);

    /** How many more notifications wait, up to 255. */
    public static final Field AVAILABLE = new Field(9, 1);

    public static final Field NSID = new Field(12, 4);

    /** The types. Each is also the number of its bit in the Reservation Notification Mask feature. */
    public static final int REGISTRATION_PREEMPTED = 1;

    public static final int RESERVATION_RELEASED = 2;
    public static final int RESERVATION_PREEMPTED = 3;

    private ReservationLog() {}
}
