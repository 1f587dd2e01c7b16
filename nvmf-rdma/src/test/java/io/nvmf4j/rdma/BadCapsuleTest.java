package io.nvmf4j.rdma;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Sgl;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.Wire;
import java.util.Arrays;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.FieldSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What each end does with a message that its peer should not have sent. */
@ParameterizedClass(name = "{0}")
@FieldSource(OnEveryDevice.PROFILES)
class BadCapsuleTest extends WithBystander {
    @Test
    void anOfferToInvalidateAKeyThatCannotBeEndsOnlyItsConnection() {
        rig.hostPair().tamper(edit(capsule -> capsule.set(Wire.U8, SGL_TYPE, (byte) Sgl.KEYED_INVALIDATE)));
        host.submit(0, Opcode.READ, 8192);
        assertThat(host.statuses).isEmpty();
        assertThat(host.reason).isNotNull();
        assertThat(rig.target().reason).isNotNull();
    }

    @Test
    void inCapsuleDataThatWasNotSentFailsOnlyItsCommand() {
        rig.hostPair().tamper(edit(capsule -> {
            capsule.set(Wire.U8, SGL_TYPE, (byte) Sgl.IN_CAPSULE);
            capsule.set(Wire.LE64, SGL_ADDRESS, 0);
            capsule.set(Wire.LE32, SGL_LENGTH, 8192);
        }));
        host.submit(0, Opcode.WRITE, 8192);
        assertFailedAlone(0x0F);
    }

    @ParameterizedTest
    @ValueSource(ints = {0x00, 0x31, 0x41, 0x5A})
    void anUnknownDescriptorFailsOnlyItsCommand(int type) {
        rig.hostPair().tamper(edit(capsule -> capsule.set(Wire.U8, SGL_TYPE, (byte) type)));
        host.submit(0, Opcode.READ, 512);
        assertFailedAlone(Status.SGL_TYPE_INVALID);
    }

    @ParameterizedTest
    @CsvSource({"0, less than a command", "63, less than a command", "4161, longer than its receive buffer"})
    void aCapsuleOfImpossibleLengthEndsItsConnection(int lengthBytes, String reason) {
        rig.hostPair().tamper(capsule -> Arrays.copyOf(capsule, lengthBytes));
        host.submit(0, Opcode.FLUSH, 0);
        assertThat(rig.target().commands).isZero();
        assertBrokenByHost(reason);
    }

    @ParameterizedTest
    @ValueSource(ints = {Opcode.READ, Opcode.WRITE})
    void anotherSessionsKeyGivesNoAccess(int opcode) {
        int key = rig.hostDevice.registrations().stream()
                .filter(keys -> keys.region == bystander.buffers)
                .findFirst()
                .orElseThrow()
                .remoteKey();
        rig.hostPair().tamper(edit(capsule -> {
            capsule.set(Wire.LE64, SGL_ADDRESS, bystander.buffers.address());
            capsule.set(Wire.LE32, SGL_KEY, key);
        }));
        host.submit(0, opcode, 8192);
        assertThat(bystander.buffers.segment().toArray(Wire.U8)).containsOnly(0);
        assertThat(rig.target().fetched).isZero();
        assertBrokenByHost("refused the key");
    }

    @ParameterizedTest
    @CsvSource({"15, 15 bytes", "17, longer than its receive buffer"})
    void aResponseOfTheWrongLengthEndsItsConnection(int lengthBytes, String reason) {
        rig.targetPair().tamper(response -> Arrays.copyOf(response, lengthBytes));
        host.submit(0, Opcode.FLUSH, 0);
        assertBrokenByTarget(reason);
    }

    @ParameterizedTest
    @ValueSource(ints = {0x0000, 0x2000, 0x0001, 0x1003, 0xFFFF})
    void aResponseToNoOutstandingCommandEndsItsConnection(int id) {
        rig.targetPair().tamper(edit(response -> response.set(Wire.LE16, RESPONSE_ID, (short) id)));
        host.submit(0, Opcode.FLUSH, 0);
        assertBrokenByTarget("not outstanding");
    }

    private void assertBrokenByHost(String reason) {
        assertThat(rig.target().reason).contains(reason);
        assertThat(rig.target().broken).isTrue();
        assertThat(host.statuses).isEmpty();
        assertThat(host.reason).isNotNull();
    }

    private void assertBrokenByTarget(String reason) {
        assertThat(host.reason).contains(reason);
        assertThat(host.statuses).isEmpty();
        assertThat(rig.target().reason).isNotNull();
    }
}
