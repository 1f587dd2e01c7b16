package io.nvmf4j.interop.fuzz;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * The changes that an input makes to the target's messages. Command ids and keys differ from run to run, so the host's
 * fuzzer edits the replies of a real target where the others make up their messages.
 */
final class Edits {
    /** An edit with this occurrence, or a higher one, applies to every message of its kind. */
    static final int ALWAYS = 0x80;

    private static final int MAX_EDITS = 256;
    private static final int WORD_BYTES = 4;

    enum Action {
        SET_WORD,
        SET_BYTE,
        FILL,
        RESIZE,
        DOUBLE
    }

    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    private record Edit(int kind, int occurrence, Action action, int offset, byte[] value) {
        byte[] apply(byte[] message) {
            int at = offset % Math.max(message.length, 1);
            int room = message.length - at;
            switch (action) {
                case SET_WORD -> System.arraycopy(value, 0, message, at, Math.min(WORD_BYTES, room));
                case SET_BYTE -> System.arraycopy(value, 0, message, at, Math.min(1, room));
                case FILL -> Arrays.fill(message, at, at + Math.min(Byte.toUnsignedInt(value[1]) * 4, room), value[0]);
                case RESIZE -> {
                    return Arrays.copyOf(message, offset % 8192);
                }
                case DOUBLE -> {
                    byte[] twice = Arrays.copyOf(message, message.length * (message.length > 1 << 15 ? 1 : 2));
                    System.arraycopy(message, 0, twice, message.length, twice.length - message.length);
                    return twice;
                }
            }
            return message;
        }
    }

    /** The first message of each kind, as the target sent it. */
    final Map<Integer, byte[]> firsts = new TreeMap<>();

    private final List<Edit> edits = new ArrayList<>();
    private final Map<Integer, Integer> counts = new HashMap<>();

    Edits(Input input) {
        while (input.hasMore() && edits.size() < MAX_EDITS) {
            edits.add(new Edit(
                    input.u8(), input.u8(), input.oneOf(Action.values()), input.u16(), input.bytes(WORD_BYTES)));
        }
    }

    static Input.Writer write(Input.Writer out, int kind, int occurrence, Action action, int offset, byte... value) {
        return out.u8(kind).u8(occurrence).u8(action.ordinal()).u16(offset).bytes(Arrays.copyOf(value, WORD_BYTES));
    }

    /** Writes edits that set a message's words to what they are, which shows the fuzzer where its fields lie. */
    static void writeUnchanged(Input.Writer out, int kind, int occurrence, byte[] message) {
        for (int at = 0; at + WORD_BYTES <= message.length; at += WORD_BYTES) {
            boolean nearField = at < 32;
            for (int i = Math.max(at - 4, 0); i < at + WORD_BYTES; i++) {
                nearField |= message[i] != 0 && message[i] != ' ';
            }
            if (nearField) {
                write(out, kind, occurrence, Action.SET_WORD, at, Arrays.copyOfRange(message, at, at + WORD_BYTES));
            }
        }
    }

    /** It may change the array that it is given. */
    byte[] apply(int kind, byte[] message) {
        int occurrence = counts.merge(kind, 1, Integer::sum) - 1;
        if (occurrence == 0) {
            firsts.put(kind, message.clone());
        }
        byte[] edited = message;
        for (Edit edit : edits) {
            if (edit.kind() == kind && (edit.occurrence() >= ALWAYS || edit.occurrence() % 16 == occurrence)) {
                edited = edit.apply(edited);
            }
        }
        return edited;
    }
}
