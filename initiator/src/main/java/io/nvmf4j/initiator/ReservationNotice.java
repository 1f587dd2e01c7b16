package io.nvmf4j.initiator;

/** What another host did to a registrant. */
public enum ReservationNotice {
    /** It removed this host's registration. */
    REGISTRATION_PREEMPTED,

    /** It ended a reservation that gave registrants access, or replaced the reservation by one of another type. */
    RESERVATION_RELEASED,

    /** It cleared the reservation and every registration. */
    RESERVATION_PREEMPTED
}
