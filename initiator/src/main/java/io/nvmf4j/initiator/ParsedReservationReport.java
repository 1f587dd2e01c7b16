package io.nvmf4j.initiator;

import io.nvmf4j.proto.nvm.ReservationState;
import io.nvmf4j.proto.nvm.ReservationStatus;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.UUID;

/** The one implementation of {@link ReservationReport}. */
record ParsedReservationReport(
        long generation, Optional<ReservationType> type, boolean persistent, List<Registrant> registrants)
        implements ReservationReport {

    /** The one implementation of {@link Registrant}. */
    record Registered(UUID hostId, long key, boolean holdsReservation) implements Registrant {}

    static ParsedReservationReport parse(MemorySegment report) {
        int neededBytes = report.byteSize() < ReservationStatus.HEADER_BYTES
                ? ReservationStatus.HEADER_BYTES
                : ReservationStatus.sizeBytes(report);
        if (neededBytes > report.byteSize()) {
            throw new IllegalArgumentException(
                    "the report needs " + neededBytes + " bytes, and has room for " + report.byteSize());
        }
        ReservationStatus status = ReservationStatus.readFrom(report);
        int type = status.type();
        Optional<ReservationType> known = Arrays.stream(ReservationType.values())
                .filter(each -> each.code() == type)
                .findFirst();
        if (type != ReservationState.NONE && known.isEmpty()) {
            throw new IllegalArgumentException("the report has the unknown reservation type " + type);
        }
        // When all registrants hold the reservation, SPDK marks only one. Some targets list a host once per controller.
        boolean heldByAll = type >= ReservationState.WRITE_EXCLUSIVE_ALL_REGISTRANTS;
        List<Registrant> registrants = status.entries().stream()
                .<Registrant>map(entry -> new Registered(entry.hostId(), entry.key(), heldByAll || entry.holds()))
                .distinct()
                .toList();
        return new ParsedReservationReport(
                Integer.toUnsignedLong(status.generation()), known, status.persistent(), registrants);
    }
}
