package io.nvmf4j.rdma;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.Wire;
import java.util.Arrays;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.FieldSource;

/** What the target does with in-capsule data that its descriptor does not fit. */
@ParameterizedClass(name = "{0}")
@FieldSource(OnEveryDevice.WITH_IN_CAPSULE_DATA)
class BadInCapsuleDataTest extends WithBystander {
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
}
