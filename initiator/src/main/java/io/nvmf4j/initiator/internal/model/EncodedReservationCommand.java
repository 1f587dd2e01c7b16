package io.nvmf4j.initiator.internal.model;

import io.nvmf4j.initiator.ReservationCommand;
import io.nvmf4j.initiator.ReservationType;
import io.nvmf4j.proto.ReservationRequest;
import io.nvmf4j.proto.ReservationRequest.Action;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The one implementation of {@link ReservationCommand}. */
public record EncodedReservationCommand(ReservationRequest request) implements ReservationCommand {
    /** In the order of their Reservation Type codes, which start at 1. */
    static final List<ReservationType> TYPES = List.of(ReservationType.values());

    public static EncodedReservationCommand of(Action action, @Nullable ReservationType type, long key, long otherKey) {
        int code = type == null ? 0 : TYPES.indexOf(type) + 1;
        return new EncodedReservationCommand(
                new ReservationRequest(action, code, key, otherKey, false, ReservationRequest.KEEP_PERSISTENCE));
    }

    public static EncodedReservationCommand typed(Action action, ReservationType type, long key, long otherKey) {
        return of(action, Objects.requireNonNull(type), key, otherKey);
    }

    public static long checkKey(long key) {
        if (key == 0) {
            throw new IllegalArgumentException("a reservation key must not be 0: choose any other number");
        }
        return key;
    }
}
