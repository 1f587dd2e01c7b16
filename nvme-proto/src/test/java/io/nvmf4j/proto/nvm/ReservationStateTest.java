package io.nvmf4j.proto.nvm;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.nvm.ReservationRequest.Action;
import io.nvmf4j.proto.nvm.ReservationState.Change;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.UUID;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ReservationStateTest {
    private static UUID host(char name) {
        return new UUID(0, name);
    }

    private static char name(UUID host) {
        return (char) host.getLeastSignificantBits();
    }

    /** Each registrant is a letter with its key. A capital letter holds the reservation. */
    private static ReservationState state(int type, String registrants) {
        Map<UUID, Long> keys = new LinkedHashMap<>();
        UUID holder = null;
        for (int i = 0; i < registrants.length(); i += 2) {
            char letter = registrants.charAt(i);
            keys.put(host(Character.toLowerCase(letter)), (long) registrants.charAt(i + 1) - '0');
            holder = Character.isUpperCase(letter) && type < 5 ? host(Character.toLowerCase(letter)) : holder;
        }
        return new ReservationState(0, type, holder, keys, false);
    }

    /** Host a sends each request. A notice is a letter with its type. */
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            # type and registrants | action, type, key, other key, ignore | status | afterwards | generation | notices
            0 | ''     | REGISTER   | 0 | 0 | 1 | false | 0x00 | 0 | a1     | 1 | ''
            0 | a1     | REGISTER   | 0 | 0 | 1 | false | 0x00 | 0 | a1     | 1 | ''
            0 | a1     | REGISTER   | 0 | 1 | 2 | true  | 0x83 | 0 | a1     | 0 | ''
            0 | ''     | REGISTER   | 0 | 0 | 0 | false | 0x02 | 0 | ''     | 0 | ''
            2 | B2     | REGISTER   | 0 | 0 | 2 | false | 0x00 | 2 | B2a2   | 1 | ''
            1 | A1     | REPLACE    | 0 | 1 | 5 | false | 0x00 | 1 | A5     | 1 | ''
            0 | a1     | REPLACE    | 0 | 2 | 5 | false | 0x83 | 0 | a1     | 0 | ''
            0 | ''     | REPLACE    | 0 | 2 | 5 | true  | 0x00 | 0 | a5     | 1 | ''
            0 | ''     | UNREGISTER | 0 | 1 | 0 | true  | 0x83 | 0 | ''     | 0 | ''
            1 | A1b2   | UNREGISTER | 0 | 9 | 0 | true  | 0x00 | 0 | b2     | 1 | ''
            3 | A1b2   | UNREGISTER | 0 | 1 | 0 | false | 0x00 | 0 | b2     | 1 | b2
            3 | a1B2   | UNREGISTER | 0 | 1 | 0 | false | 0x00 | 3 | B2     | 1 | ''
            5 | A1B2   | UNREGISTER | 0 | 1 | 0 | false | 0x00 | 5 | B2     | 1 | ''
            5 | A1     | UNREGISTER | 0 | 1 | 0 | false | 0x00 | 0 | ''     | 1 | ''
            0 | a1     | ACQUIRE    | 4 | 1 | 0 | false | 0x00 | 4 | A1     | 0 | ''
            0 | a1     | ACQUIRE    | 7 | 1 | 0 | false | 0x02 | 0 | a1     | 0 | ''
            0 | a1     | ACQUIRE    | 1 | 1 | 0 | true  | 0x02 | 0 | a1     | 0 | ''
            0 | b1     | ACQUIRE    | 1 | 1 | 0 | false | 0x83 | 0 | b1     | 0 | ''
            1 | A1     | ACQUIRE    | 1 | 1 | 0 | false | 0x00 | 1 | A1     | 0 | ''
            1 | A1     | ACQUIRE    | 2 | 1 | 0 | false | 0x83 | 1 | A1     | 0 | ''
            3 | a1B1   | ACQUIRE    | 3 | 1 | 0 | false | 0x83 | 3 | a1B1   | 0 | ''
            6 | B2A1   | ACQUIRE    | 6 | 1 | 0 | false | 0x00 | 6 | B2A1   | 0 | ''
            1 | a1B2c2 | PREEMPT    | 1 | 1 | 2 | false | 0x00 | 1 | A1     | 1 | b1c1
            1 | a1B2c3 | PREEMPT    | 2 | 1 | 2 | false | 0x00 | 2 | A1c3   | 1 | b1c2
            1 | a1B1   | PREEMPT    | 1 | 1 | 1 | false | 0x00 | 1 | A1     | 1 | b1
            1 | A1b2   | PREEMPT    | 3 | 1 | 1 | false | 0x00 | 3 | A1b2   | 1 | b2
            1 | a1B2c3 | PREEMPT    | 2 | 1 | 3 | false | 0x00 | 1 | a1B2   | 1 | c1
            1 | a1B2   | PREEMPT    | 1 | 1 | 0 | false | 0x02 | 1 | a1B2   | 0 | ''
            1 | B2     | PREEMPT    | 1 | 1 | 2 | false | 0x83 | 1 | B2     | 0 | ''
            0 | a1b2   | PREEMPT    | 1 | 1 | 2 | false | 0x00 | 0 | a1     | 1 | b1
            5 | A1B2C3 | PREEMPT    | 1 | 1 | 0 | false | 0x00 | 1 | A1     | 1 | b1c1
            5 | A1B2C3 | PREEMPT    | 1 | 1 | 2 | false | 0x00 | 5 | A1C3   | 1 | b1
            5 | A1B2   | PREEMPT    | 1 | 1 | 9 | false | 0x83 | 5 | A1B2   | 0 | ''
            2 | A1b2   | RELEASE    | 2 | 1 | 0 | false | 0x00 | 0 | a1b2   | 0 | ''
            6 | B2A1   | RELEASE    | 6 | 1 | 0 | false | 0x00 | 0 | b2a1   | 0 | b2
            2 | A1     | RELEASE    | 1 | 1 | 0 | false | 0x02 | 2 | A1     | 0 | ''
            2 | a1B2   | RELEASE    | 2 | 1 | 0 | false | 0x00 | 2 | a1B2   | 0 | ''
            4 | a1B2c3 | CLEAR      | 0 | 1 | 0 | false | 0x00 | 0 | ''     | 1 | b3c3
            4 | a1B2   | CLEAR      | 0 | 2 | 0 | false | 0x83 | 4 | a1B2   | 0 | ''
            """)
    void followsTheRules(
            int type,
            String registrants,
            Action action,
            int wantedType,
            long key,
            long otherKey,
            boolean ignoresKey,
            int status,
            int typeAfter,
            String registrantsAfter,
            int generation,
            String notices) {
        Change change = state(type, registrants)
                .apply(new ReservationRequest(action, wantedType, key, otherKey, ignoresKey, 0), host('a'));
        ReservationState expected = state(typeAfter, registrantsAfter);
        assertThat(change.status()).isEqualTo(status);
        assertThat(change.state())
                .isEqualTo(new ReservationState(generation, typeAfter, expected.holder(), expected.keys(), false));
        assertThat(new TreeMap<>(change.notices())
                        .entrySet().stream()
                                .map(notice -> "" + name(notice.getKey()) + notice.getValue())
                                .collect(Collectors.joining()))
                .isEqualTo(notices);
    }

    /** The constructor refuses a holder that is no registrant, so every step is checked for that too. */
    @Test
    void onlyASuccessChangesAnythingInAnySequence() {
        Random random = new Random(1);
        ReservationState state = ReservationState.EMPTY;
        for (int i = 0; i < 20_000; i++) {
            var request = new ReservationRequest(
                    Action.values()[random.nextInt(8)],
                    random.nextInt(8),
                    random.nextInt(3),
                    random.nextInt(3),
                    random.nextInt(9) == 0,
                    0);
            Change change = state.apply(request, host((char) random.nextInt(4)));
            assertThat(change.status() == 0 || change.state().equals(state)).isTrue();
            state = change.state();
        }
        assertThat(state.generation()).isGreaterThan(1000);
    }

    @Test
    void boundsItsRegistrants() {
        var register = new ReservationRequest(Action.REGISTER, 0, 0, 1, false, 0);
        ReservationState state = ReservationState.EMPTY;
        for (char name = 0; name < ReservationState.MAX_REGISTRANTS; name++) {
            state = state.apply(register, host(name)).state();
        }
        assertThat(state.apply(register, host('a')).status()).isZero();
        assertThat(state.apply(register, new UUID(1, 1)).status()).isEqualTo(Status.CAPACITY_EXCEEDED);
    }
}
