package io.nvmf4j.proto.fabrics;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.proto.Golden;
import io.nvmf4j.proto.Wire;
import java.lang.foreign.MemorySegment;
import java.util.zip.CRC32C;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The PDU codec against what Linux sent. */
class TcpPduTest {
    private static final int BOTH_DIGESTS = TcpPdu.HEADER_DIGEST | TcpPdu.DATA_DIGEST;

    @ParameterizedTest
    @CsvSource({
        "tcp-command,4,1,0",
        "tcp-command-in-capsule,4,3,76",
        "tcp-response,5,1,0",
        "tcp-h2c-data,6,7,28",
        "tcp-c2h-data,7,7,28",
        "tcp-r2t,9,1,0"
    })
    void commonHeadersAndDigestsAreLinuxs(String name, int type, int flags, int dataStart) {
        MemorySegment pdu = Golden.segment(name);
        int totalBytes = (int) pdu.byteSize();
        int headerBytes = TcpPdu.headerBytesOf(type);
        assertThat(TcpPdu.type(pdu, 0)).isEqualTo(type);
        assertThat(TcpPdu.flags(pdu, 0)).isEqualTo(flags);
        assertThat(TcpPdu.headerBytes(pdu, 0)).isEqualTo(headerBytes);
        assertThat(TcpPdu.dataStart(pdu, 0)).isEqualTo(dataStart);
        assertThat(TcpPdu.totalBytes(pdu, 0)).isEqualTo(totalBytes);
        assertDigestFollows(pdu, 0, headerBytes);
        if (dataStart > 0) {
            assertDigestFollows(pdu, dataStart, totalBytes - TcpPdu.DIGEST_BYTES);
        }
        MemorySegment ours = dirty(TcpPdu.COMMON_BYTES);
        TcpPdu.putCommon(ours, 0, type, flags, dataStart, totalBytes);
        assertStartsWith(pdu, ours);
    }

    @ParameterizedTest
    @CsvSource({"tcp-r2t,37,4,20480", "tcp-h2c-data,37,4,20480", "tcp-c2h-data,38,0,4096"})
    void transfersAreLinuxs(String name, int commandId, int tag, int lengthBytes) {
        MemorySegment pdu = Golden.segment(name);
        assertThat(TcpPdu.commandId(pdu, 0)).isEqualTo(commandId);
        assertThat(TcpPdu.tag(pdu, 0)).isEqualTo(tag);
        assertThat(TcpPdu.offsetBytes(pdu, 0)).isZero();
        assertThat(TcpPdu.lengthBytes(pdu, 0)).isEqualTo(lengthBytes);
        MemorySegment ours = dirty(TcpPdu.SHORT_BYTES).copyFrom(pdu.asSlice(0, TcpPdu.COMMON_BYTES));
        TcpPdu.putTransfer(ours, 0, commandId, tag, 0, lengthBytes);
        assertStartsWith(pdu, ours);
    }

    @Test
    void theHandshakeIsLinuxs() {
        MemorySegment ours = dirty(TcpPdu.IC_BYTES);
        TcpPdu.putIcRequest(ours, 0, BOTH_DIGESTS);
        assertStartsWith(Golden.segment("tcp-icreq"), ours);

        MemorySegment response = Golden.segment("tcp-icresp");
        TcpPdu.putIcResponse(ours.fill((byte) -1), 0, BOTH_DIGESTS, 4 << 20);
        assertStartsWith(response, ours);
        assertThat(TcpPdu.version(response, 0)).isZero();
        assertThat(TcpPdu.alignmentBytes(response, 0)).isEqualTo(4);
        assertThat(TcpPdu.digests(response, 0)).isEqualTo(BOTH_DIGESTS);
        assertThat(TcpPdu.maxDataBytes(response, 0)).isEqualTo(4 << 20);
    }

    @Test
    void fieldsAreUnsigned() {
        MemorySegment ones = dirty(TcpPdu.SHORT_BYTES);
        assertThat(new long[] {TcpPdu.totalBytes(ones, 0), TcpPdu.offsetBytes(ones, 0), TcpPdu.lengthBytes(ones, 0)})
                .containsOnly(0xFFFF_FFFFL);
        assertThat(new int[] {TcpPdu.commandId(ones, 0), TcpPdu.tag(ones, 0)}).containsOnly(0xFFFF);
        assertThat(TcpPdu.dataStart(ones, 0)).isEqualTo(255);
    }

    @Test
    void aTerminationQuotesAtMost128Bytes() {
        MemorySegment pdu = dirty(200);
        assertThat(TcpPdu.putTerminate(pdu, 8, TcpPdu.C2H_TERMINATE, TcpPdu.INVALID_HEADER_FIELD, 3, dirty(150)))
                .isEqualTo(152);
        assertThat(pdu.asSlice(8, 25).toArray(Wire.U8))
                .containsExactly(3, 0, 24, 0, 152, 0, 0, 0, 1, 0, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, -1);
        assertThat(TcpPdu.describeTerminate(pdu, 8)).isEqualTo("Invalid PDU Header Field at byte 3");
    }

    private static void assertStartsWith(MemorySegment linux, MemorySegment ours) {
        assertThat(ours.toArray(Wire.U8))
                .isEqualTo(linux.asSlice(0, ours.byteSize()).toArray(Wire.U8));
    }

    private static void assertDigestFollows(MemorySegment pdu, int from, int to) {
        CRC32C crc = new CRC32C();
        crc.update(pdu.toArray(Wire.U8), from, to - from);
        assertThat(pdu.get(Wire.LE32, to)).isEqualTo((int) crc.getValue());
    }

    /** Shows up a writer that leaves a byte as it was. */
    private static MemorySegment dirty(int lengthBytes) {
        return MemorySegment.ofArray(new byte[lengthBytes]).fill((byte) -1);
    }
}
