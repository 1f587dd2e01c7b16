package io.nvmf4j.proto.nvm;

import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.nvm.ReservationRequest.Action;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * A namespace's registrants and reservation, with the rules that change them (Base 2.2 section 8.1.22). Immutable.
 *
 * @param type the reservation type, or {@link #NONE}
 * @param holder null if there is no reservation, or if all registrants hold it
 * @param keys by host identifier, oldest first
 * @param persistent PTPLS
 */
public record ReservationState(
        int generation, int type, @Nullable UUID holder, Map<UUID, Long> keys, boolean persistent) {
    public static final int NONE = 0;
    public static final int WRITE_EXCLUSIVE = 1;
    public static final int EXCLUSIVE_ACCESS = 2;
    public static final int WRITE_EXCLUSIVE_REGISTRANTS_ONLY = 3;
    public static final int EXCLUSIVE_ACCESS_REGISTRANTS_ONLY = 4;
    public static final int WRITE_EXCLUSIVE_ALL_REGISTRANTS = 5;
    public static final int EXCLUSIVE_ACCESS_ALL_REGISTRANTS = 6;

    /** Chosen so that a whole Reservation Report fits the smallest MDTS. */
    public static final int MAX_REGISTRANTS = 256;

    public static final ReservationState EMPTY = new ReservationState(0, NONE, null, Map.of(), false);

    /**
     * The result of a request.
     *
     * @param notices the type of {@link ReservationLog} that each host gets
     */
    public record Change(int status, ReservationState state, Map<UUID, Integer> notices) {}

    public ReservationState {
        keys = Collections.unmodifiableMap(new LinkedHashMap<>(keys));
        boolean consistent = type == NONE
                ? holder == null
                : isType(type) && (isHeldByAll(type) ? holder == null && !keys.isEmpty() : keys.containsKey(holder));
        if (!consistent) {
            throw new IllegalArgumentException("the reservation's type and holder do not fit its registrants");
        }
    }

    public static boolean isType(int type) {
        return type >= WRITE_EXCLUSIVE && type <= EXCLUSIVE_ACCESS_ALL_REGISTRANTS;
    }

    public boolean isHolder(UUID host) {
        return isHeldByAll(type) ? keys.containsKey(host) : host.equals(holder);
    }

    /** Whether the host may read or, if {@code reading} is false, write and flush. It allocates nothing. */
    public boolean allows(UUID host, boolean reading) {
        boolean exclusiveAccess = type % 2 == 0;
        if (type == NONE || reading && !exclusiveAccess) {
            return true;
        }
        return admitsRegistrants(type) ? keys.containsKey(host) : host.equals(holder);
    }

    public ReservationState withPersistence(boolean persists) {
        return new ReservationState(generation, type, holder, keys, persists);
    }

    /** A request that is refused changes nothing. */
    public Change apply(ReservationRequest request, UUID host) {
        Draft draft = new Draft(this, host);
        int status = draft.apply(request);
        if (status != Status.SUCCESS) {
            return new Change(status, this, Map.of());
        }
        boolean counts = request.action() != Action.ACQUIRE && request.action() != Action.RELEASE;
        boolean persists = request.persistence() == ReservationRequest.KEEP_PERSISTENCE
                ? persistent
                : request.persistence() == ReservationRequest.PERSIST;
        draft.notices.remove(host);
        return new Change(
                status,
                new ReservationState(generation + (counts ? 1 : 0), draft.type, draft.holder, draft.keys, persists),
                draft.notices);
    }

    private static boolean admitsRegistrants(int type) {
        return type >= WRITE_EXCLUSIVE_REGISTRANTS_ONLY;
    }

    private static boolean isHeldByAll(int type) {
        return type >= WRITE_EXCLUSIVE_ALL_REGISTRANTS;
    }

    /** A mutable copy of the state, to which one host's request is applied. Each method returns a status. */
    private static final class Draft {
        final Map<UUID, Long> keys;
        final Map<UUID, Integer> notices = new LinkedHashMap<>();
        int type;

        @Nullable
        UUID holder;

        private final ReservationState before;
        private final UUID host;

        Draft(ReservationState before, UUID host) {
            this.before = before;
            this.host = host;
            this.keys = new LinkedHashMap<>(before.keys());
            this.type = before.type();
            this.holder = before.holder();
        }

        int apply(ReservationRequest request) {
            int opcode = request.action().opcode;
            if (opcode != Opcode.RESERVATION_REGISTER && request.ignoresKey()
                    || opcode == Opcode.RESERVATION_ACQUIRE && !isType(request.type())) {
                return Status.INVALID_FIELD;
            }
            Long own = keys.get(host);
            boolean mayAct = switch (request.action()) {
                case REGISTER -> own == null || own == request.otherKey();
                case REPLACE -> request.ignoresKey() || own != null && own == request.key();
                default -> own != null && (request.ignoresKey() || own == request.key());
            };
            if (!mayAct) {
                return Status.RESERVATION_CONFLICT;
            }
            return switch (request.action()) {
                case REGISTER, REPLACE -> register(request.otherKey());
                case UNREGISTER -> unregister();
                case ACQUIRE -> acquire(request.type());
                case PREEMPT, PREEMPT_AND_ABORT -> preempt(request.otherKey(), request.type());
                case RELEASE -> release(request.type());
                case CLEAR -> clear();
            };
        }

        /** A key of zero is refused, because Preempt uses zero to mean every registrant. */
        private int register(long key) {
            if (key == 0) {
                return Status.INVALID_FIELD;
            }
            keys.put(host, key);
            return keys.size() > MAX_REGISTRANTS ? Status.CAPACITY_EXCEEDED : Status.SUCCESS;
        }

        private int unregister() {
            keys.remove(host);
            if (host.equals(holder) || keys.isEmpty()) {
                drop();
            }
            return Status.SUCCESS;
        }

        private int acquire(int wanted) {
            if (type != NONE && (type != wanted || !before.isHolder(host))) {
                return Status.RESERVATION_CONFLICT;
            }
            take(wanted);
            return Status.SUCCESS;
        }

        private int preempt(long victimKey, int wanted) {
            boolean takesOver = isHeldByAll(type)
                    ? victimKey == 0
                    : holder != null && Long.valueOf(victimKey).equals(keys.get(holder));
            if (!takesOver && victimKey == 0) {
                return Status.INVALID_FIELD;
            }
            before.keys().forEach((other, key) -> {
                if ((victimKey == 0 || key == victimKey) && !(takesOver && other.equals(host))) {
                    keys.remove(other);
                    notices.put(other, ReservationLog.REGISTRATION_PREEMPTED);
                }
            });
            if (takesOver) {
                if (wanted != type) {
                    tellRegistrants(ReservationLog.RESERVATION_RELEASED);
                }
                take(wanted);
            } else if (notices.isEmpty() && isHeldByAll(type)) {
                return Status.RESERVATION_CONFLICT;
            } else if (keys.isEmpty()) {
                drop();
            }
            return Status.SUCCESS;
        }

        private int release(int named) {
            if (before.isHolder(host)) {
                if (named != type) {
                    return Status.INVALID_FIELD;
                }
                drop();
            }
            return Status.SUCCESS;
        }

        private int clear() {
            tellRegistrants(ReservationLog.RESERVATION_PREEMPTED);
            keys.clear();
            drop();
            return Status.SUCCESS;
        }

        private void take(int wanted) {
            type = wanted;
            holder = isHeldByAll(wanted) ? null : host;
        }

        private void drop() {
            if (admitsRegistrants(type)) {
                tellRegistrants(ReservationLog.RESERVATION_RELEASED);
            }
            type = NONE;
            holder = null;
        }

        private void tellRegistrants(int notice) {
            keys.keySet().forEach(registrant -> notices.put(registrant, notice));
        }
    }
}
