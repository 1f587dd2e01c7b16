package io.nvmf4j.initiator;

import io.nvmf4j.initiator.internal.model.EncodedReservationCommand;
import io.nvmf4j.proto.nvm.ReservationRequest;
import io.nvmf4j.proto.nvm.ReservationRequest.Action;
import io.nvmf4j.proto.nvm.ReservationState;

/**
 * A change for {@link BlockDevice#reserve}. Immutable. A host first registers a key, which is any number but 0, and
 * names that key in each later command.
 */
public sealed interface ReservationCommand permits EncodedReservationCommand {
    /** Registers this host, and asks the target to keep the namespace's reservations across a restart if it can. */
    static ReservationCommand register(long key) {
        return of(Action.REGISTER, ReservationState.NONE, 0, checkKey(key));
    }

    static ReservationCommand replaceKey(long key, long newKey) {
        return of(Action.REPLACE, ReservationState.NONE, key, checkKey(newKey));
    }

    /** Unregisters this host. That also ends a reservation which no other host holds. */
    static ReservationCommand unregister(long key) {
        return of(Action.UNREGISTER, ReservationState.NONE, key, 0);
    }

    static ReservationCommand acquire(long key, ReservationType type) {
        return of(Action.ACQUIRE, type.code(), key, 0);
    }

    /**
     * Unregisters the hosts that have the victim's key. If one of them holds the reservation, this host then holds a
     * reservation of the given type. If all registrants hold it, a victim's key of 0 takes it from all the others.
     */
    static ReservationCommand preempt(long key, long victimKey, ReservationType type) {
        return of(Action.PREEMPT, type.code(), key, victimKey);
    }

    /** As {@link #preempt}, but ends only when no command that the victims sent can land. Use it to fence a host. */
    static ReservationCommand preemptAndAbort(long key, long victimKey, ReservationType type) {
        return of(Action.PREEMPT_AND_ABORT, type.code(), key, victimKey);
    }

    /** Ends the reservation if this host holds it. The type must be the reservation's. The registrations stay. */
    static ReservationCommand release(long key, ReservationType type) {
        return of(Action.RELEASE, type.code(), key, 0);
    }

    /** Ends the reservation and every registration. */
    static ReservationCommand clear(long key) {
        return of(Action.CLEAR, ReservationState.NONE, key, 0);
    }

    private static ReservationCommand of(Action action, int type, long key, long otherKey) {
        return new EncodedReservationCommand(
                new ReservationRequest(action, type, key, otherKey, false, ReservationRequest.KEEP_PERSISTENCE));
    }

    private static long checkKey(long key) {
        if (key == 0) {
            throw new IllegalArgumentException("a reservation key must not be 0: choose any other number");
        }
        return key;
    }
}
