package io.nvmf4j.rdma;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Sgl;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.Wire;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.function.Consumer;
import java.util.function.Function;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What each end does with a message that its peer should not have sent. */
class BadCapsuleTest {
    private static final int SGL_ADDRESS = 24;
    private static final int SGL_LENGTH = 32;
    private static final int SGL_KEY = 35;
    private static final int SGL_TYPE = 39;
    private static final int RESPONSE_ID = 12;

    private final Rig rig = new Rig(false);
    private TestHost bystander;
    private TestHost host;

    @BeforeEach
    void connect() throws IOException {
        bystander = rig.connect(4);
        host = rig.connect(4);
    }

    @AfterEach
    void othersAreUnharmed() {
        bystander.submit(0, Opcode.READ, 4096);
        assertThat(bystander.statuses).containsExactly(Status.SUCCESS);
        rig.closeAndCheck();
    }

    @Test
    void anOfferToInvalidateTheKeyIsServedLikeAnyKey() {
        rig.hostPair().tamper(edit(capsule -> capsule.set(Wire.U8, SGL_TYPE, (byte) Sgl.KEYED_INVALIDATE)));
        host.submit(0, Opcode.READ, 8192);
        host.submit(0, Opcode.WRITE, 8192);
        assertThat(host.statuses).containsExactly(Status.SUCCESS, Status.SUCCESS);
    }

    @ParameterizedTest
    @ValueSource(ints = {0x00, 0x31, 0x41, 0x5A})
    void anUnknownDescriptorFailsOnlyItsCommand(int type) {
        rig.hostPair().tamper(edit(capsule -> capsule.set(Wire.U8, SGL_TYPE, (byte) type)));
        host.submit(0, Opcode.READ, 512);
        assertFailedAlone(Status.SGL_TYPE_INVALID);
    }

    @ParameterizedTest
    @CsvSource({"0, 513, 0x0F", "0, -1, 0x0F", "1, 512, 0x0F", "513, 0, 0x16", "-1, 1, 0x16", "4294967296, 512, 0x16"})
    void inCapsuleDataMustHaveArrived(long offset, int length, int status) {
        host.load(20); // Leaves earlier data in every buffer.
        rig.platform.settle();
        host.statuses.clear();
        rig.hostPair().tamper(edit(capsule -> {
            capsule.set(Wire.LE64, SGL_ADDRESS, offset);
            capsule.set(Wire.LE32, SGL_LENGTH, length);
        }));
        host.submit(0, Opcode.WRITE, 512);
        assertFailedAlone(status);
    }

    @Test
    void inCapsuleDataAtAnOffsetIsDeliveredAligned() {
        rig.hostPair().tamper(capsule -> {
            byte[] longer = Arrays.copyOf(capsule, capsule.length + 16);
            System.arraycopy(capsule, Command.BYTES, longer, Command.BYTES + 16, 512);
            longer[SGL_ADDRESS] = 16;
            return longer;
        });
        host.submit(0, Opcode.WRITE, 512);
        assertThat(host.statuses).containsExactly(Status.SUCCESS);
        assertThat(rig.target().inCapsule).isOne();
    }

    @Test
    void aReadCannotHaveItsDataInTheCapsule() {
        rig.hostPair().tamper(edit(capsule -> capsule.set(Wire.U8, 0, (byte) Opcode.READ)));
        host.submit(0, Opcode.WRITE, 512);
        assertFailedAlone(Status.INVALID_FIELD);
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

    private void assertFailedAlone(int status) {
        rig.hostPair().tamper(Function.identity());
        host.submit(0, Opcode.WRITE, 512);
        assertThat(host.statuses).containsExactly(status | Status.DO_NOT_RETRY, Status.SUCCESS);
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

    private static Function<byte[], byte[]> edit(Consumer<MemorySegment> change) {
        return message -> {
            change.accept(MemorySegment.ofArray(message));
            return message;
        };
    }
}
