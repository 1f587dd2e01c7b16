package io.nvmf4j.initiator;

import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Optional;
import java.util.UUID;

/** A namespace's reservation and registrants at one moment. Immutable. */
public sealed interface ReservationReport permits ParsedReservationReport {
    /** A registered host, whether it is connected or not. */
    sealed interface Registrant permits ParsedReservationReport.Registered {
        UUID hostId();

        long key();

        boolean holdsReservation();
    }

    /**
     * Parses the report that {@link IoQueue#tryReportReservations} read into a buffer.
     *
     * @throws IllegalArgumentException if the data is not a report, or is cut short. The message gives the size needed.
     */
    static ReservationReport parse(MemorySegment report) {
        return ParsedReservationReport.parse(report);
    }

    /** Counts the commands that registered, unregistered, preempted or cleared. It wraps at 32 bits. */
    long generation();

    /** Empty if the namespace is not reserved. */
    Optional<ReservationType> type();

    /** Whether the target keeps the reservation and the registrations across a restart. */
    boolean persistent();

    List<Registrant> registrants();
}
