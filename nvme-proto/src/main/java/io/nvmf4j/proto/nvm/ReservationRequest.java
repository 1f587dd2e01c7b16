package io.nvmf4j.proto.nvm;

import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Wire;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * A Reservation Register, Acquire or Release command with its data (Base 2.2 sections 7.5 to 7.7).
 *
 * @param type RTYPE as sent, which may be invalid
 * @param key CRKEY
 * @param otherKey NRKEY of Register, or PRKEY of Acquire
 * @param ignoresKey IEKEY
 * @param persistence CPTPL of Register
 */
public record ReservationRequest(
        Action action, int type, long key, long otherKey, boolean ignoresKey, int persistence) {
    public static final int KEEP_PERSISTENCE = 0;
    public static final int DO_NOT_PERSIST = 2;
    public static final int PERSIST = 3;

    private static final int IGNORE_KEY = 1 << 3;

    /** An opcode with one of its actions. */
    public enum Action {
        REGISTER(Opcode.RESERVATION_REGISTER, 0),
        UNREGISTER(Opcode.RESERVATION_REGISTER, 1),
        REPLACE(Opcode.RESERVATION_REGISTER, 2),
        ACQUIRE(Opcode.RESERVATION_ACQUIRE, 0),
        PREEMPT(Opcode.RESERVATION_ACQUIRE, 1),
        PREEMPT_AND_ABORT(Opcode.RESERVATION_ACQUIRE, 2),
        RELEASE(Opcode.RESERVATION_RELEASE, 0),
        CLEAR(Opcode.RESERVATION_RELEASE, 1);

        public final int opcode;
        private final int code;

        Action(int opcode, int code) {
            this.opcode = opcode;
            this.code = code;
        }
    }

    public static int dataBytes(int opcode) {
        return opcode == Opcode.RESERVATION_RELEASE ? Long.BYTES : 2 * Long.BYTES;
    }

    /** Null if the command names an action or a persistence that does not exist. */
    public static @Nullable ReservationRequest readFrom(Command command, MemorySegment data) {
        int fields = command.dword10();
        int persistence = command.opcode() == Opcode.RESERVATION_REGISTER ? fields >>> 30 : KEEP_PERSISTENCE;
        for (Action action : Action.values()) {
            if (action.opcode == command.opcode() && action.code == (fields & 0x7) && persistence != 1) {
                return new ReservationRequest(
                        action,
                        fields >>> 8 & 0xFF,
                        data.get(Wire.LE64, 0),
                        dataBytes(action.opcode) > Long.BYTES ? data.get(Wire.LE64, Long.BYTES) : 0,
                        (fields & IGNORE_KEY) != 0,
                        persistence);
            }
        }
        return null;
    }

    /** Sets CPTPL in a Reservation Register command. */
    public static void askToPersist(Command register) {
        register.dwords10And11(register.dword10() | PERSIST << 30, 0);
    }

    /** Builds the command, puts its data at an offset, and returns the data's length. */
    public int writeTo(Command command, int nsid, MemorySegment data, long atBytes) {
        command.reset(action.opcode, nsid)
                .dwords10And11(action.code | (ignoresKey ? IGNORE_KEY : 0) | type << 8 | persistence << 30, 0);
        data.set(Wire.LE64, atBytes, key);
        if (dataBytes(action.opcode) > Long.BYTES) {
            data.set(Wire.LE64, atBytes + Long.BYTES, otherKey);
        }
        return dataBytes(action.opcode);
    }
}
