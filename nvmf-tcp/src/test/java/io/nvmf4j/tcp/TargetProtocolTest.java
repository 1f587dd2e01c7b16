package io.nvmf4j.tcp;

import static io.nvmf4j.proto.fabrics.TcpPdu.C2H_DATA;
import static io.nvmf4j.proto.fabrics.TcpPdu.C2H_TERMINATE;
import static io.nvmf4j.proto.fabrics.TcpPdu.H2C_DATA;
import static io.nvmf4j.proto.fabrics.TcpPdu.IC_REQUEST;
import static io.nvmf4j.proto.fabrics.TcpPdu.LAST;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Sgl;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.fabrics.TcpPdu;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.function.BiFunction;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The target against hosts that are unlike ours, or broken. */
class TargetProtocolTest {
    private static final byte[] NONE = {};
    private static final byte[] BLOCK = new byte[4096];
    private static final int WRITE_ID = 0x4321;

    /** Each case builds its PDU from the transfer tag of an R2T for 8 KiB. */
    record Bad(String name, int status, int information, BiFunction<RawPeer, Integer, ByteBuffer> maker) {
        @Override
        public String toString() {
            return name;
        }
    }

    static Stream<Bad> badPdus() {
        return Stream.of(
                new Bad("unknown type", 1, 0, (p, tag) -> flush(p).put(0, (byte) 8)),
                new Bad("a target's type", 1, 0, (p, tag) -> p.response(1, 0)),
                new Bad("second ICReq", 2, 0, (p, tag) -> RawPeer.initialization(IC_REQUEST, 0, 0, 0)),
                new Bad("HLEN", 1, 2, (p, tag) -> flush(p).put(2, (byte) 255)),
                new Bad("PLEN below HLEN", 1, 4, (p, tag) -> flush(p).putInt(4, 8)),
                new Bad("PDO in the header", 1, 3, (p, tag) -> write(p, 4096).put(3, (byte) 8)),
                new Bad("PDO past PLEN", 1, 4, (p, tag) -> write(p, 4).put(3, (byte) 200)),
                new Bad(
                        "stray data digest flag",
                        1,
                        1,
                        (p, tag) -> write(p, 4096).put(1, (byte) 2)),
                new Bad("large capsule", 5, 0, (p, tag) -> write(p, 8196)),
                new Bad("huge capsule", 5, 0, (p, tag) -> write(p, 4).putInt(4, -1)),
                new Bad("unknown tag", 1, 10, (p, tag) -> p.transfer(H2C_DATA, 0, WRITE_ID, 0xFFFF, 0, 4096, BLOCK)),
                new Bad("idle tag", 1, 10, (p, tag) -> p.transfer(H2C_DATA, 0, WRITE_ID, tag + 1, 0, 4096, BLOCK)),
                new Bad("other id", 1, 8, (p, tag) -> p.transfer(H2C_DATA, 0, 1, tag, 0, 4096, BLOCK)),
                new Bad("gap", 4, 0, (p, tag) -> p.transfer(H2C_DATA, LAST, WRITE_ID, tag, 4096, 4096, BLOCK)),
                new Bad("too much", 4, 0, (p, tag) -> p.transfer(H2C_DATA, 0, WRITE_ID, tag, 0, 8196, new byte[8196])),
                new Bad(
                        "DATAL is not PLEN's",
                        1,
                        16,
                        (p, tag) -> p.transfer(H2C_DATA, 0, WRITE_ID, tag, 0, 8192, BLOCK)),
                new Bad("empty data", 1, 16, (p, tag) -> p.transfer(H2C_DATA, LAST, WRITE_ID, tag, 0, 0, NONE)));
    }

    @ParameterizedTest
    @MethodSource("badPdus")
    void terminatesOnABadPduAndStoresNothing(Bad bad) throws IOException {
        try (Rig rig = Rig.simulated(1);
                RawPeer peer = RawPeer.asHost(rig, 0, 0)) {
            peer.write(peer.command(Opcode.WRITE, WRITE_ID, Sgl.TRANSPORT, 8192, 1, NONE));
            peer.write(bad.maker.apply(peer, (int) peer.readPdu().getShort(10)));
            peer.assertTerminated(C2H_TERMINATE, bad.status, bad.information);
            TestTarget.Served served = rig.target.queues.getFirst();
            assertThat(served.reason).startsWith("the host sent ");
            assertThat(served.broken && served.drained).isTrue();
            assertThat(served.writes).isZero();
        }
    }

    @ParameterizedTest
    @CsvSource({
        "1,0x40,0,0,0,0x11",
        "1,0x5A,512,0,512,0x11",
        "1,0x01,512,4,512,0x16",
        "1,0x01,516,0,512,0x0F",
        "1,0x01,512,0,0,0x0F",
        "1,0x01,-1,0,512,0x0F",
        "2,0x01,512,0,0,0x02",
        "2,0x01,0,0,512,0x02",
        "2,0x01,512,0,512,0x02"
    })
    void failsOnlyTheCommandWhoseSglIsBad(
            int opcode, int type, int describedBytes, int offset, int dataBytes, int status) throws IOException {
        try (Rig rig = Rig.simulated(1);
                RawPeer peer = RawPeer.asHost(rig, 0, 0)) {
            peer.write(peer.command(opcode, 1, type, describedBytes, 1, new byte[dataBytes])
                    .putLong(32, offset));
            assertThat(status(peer)).isEqualTo(status | Status.DO_NOT_RETRY);
            peer.write(write(peer, 8192));
            assertThat(status(peer)).isEqualTo(Status.SUCCESS);
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, 2, 3})
    void padsForAHostThatAsksAndTakesPaddedDataInParts(int digests) throws IOException {
        try (Rig rig = Rig.simulated(1);
                RawPeer peer = RawPeer.asHost(rig, digests, 15)) {
            byte[] data = Pattern.of(5, 8192);
            peer.write(peer.command(Opcode.READ, 3, Sgl.TRANSPORT, 8192, 5, NONE));
            peer.paddingBytes = 64 - 24 - 4 * (digests & 1);
            assertThat(peer.readPdu()).isEqualTo(peer.transfer(C2H_DATA, LAST, 3, 0, 0, 8192, data));
            assertThat(status(peer)).isEqualTo(Status.SUCCESS);

            peer.write(peer.command(Opcode.WRITE, 4, Sgl.TRANSPORT, 8192, 5, NONE));
            ByteBuffer r2t = peer.readPdu();
            int tag = r2t.getShort(10);
            assertThat(r2t).isEqualTo(peer.transfer(TcpPdu.R2T, 0, 4, tag, 0, 8192, NONE));
            for (int at = 0; at < 8192; at += 2048) {
                byte[] part = Arrays.copyOfRange(data, at, at + 2048);
                peer.write(peer.transfer(H2C_DATA, at == 6144 ? LAST : 0, 4, tag, at, 2048, part));
            }
            assertThat(status(peer)).isEqualTo(Status.SUCCESS);
            assertThat(rig.target.queues.getFirst().writes).isOne();
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void omitsAReadsResponseOnlyWithoutFlowControl(boolean flowControl) throws IOException {
        try (Rig rig = Rig.simulated(1)) {
            TestHost host = rig.connect(0, 4, flowControl);
            host.submit(Opcode.READ, 4096, 1);
            rig.settle();
            assertThat(host.results).containsExactly(new TestHost.Result(0, flowControl ? TestTarget.QUEUE_HEAD : 0));
            assertThat(host.reason).isNull();
        }
    }

    @Test
    void terminatesOnABadHeaderDigestBeforeAdmittingAnything() throws IOException {
        try (Rig rig = Rig.simulated(1);
                RawPeer peer = RawPeer.asHost(rig, 1, 0)) {
            peer.write(flush(peer).putInt(72, 0x1234));
            peer.assertTerminated(C2H_TERMINATE, TcpPdu.HEADER_DIGEST_ERROR, 0x1234);
            assertThat(rig.target.requests).isEmpty();
            assertThat(rig.target.rejections).singleElement().asString().contains("fails its digest");
        }
    }

    @Test
    void reportsTheHostsTermination() throws IOException {
        try (Rig rig = Rig.simulated(1);
                RawPeer peer = RawPeer.asHost(rig, 3, 0)) {
            peer.write(flush(peer));
            peer.write(RawPeer.bytes(24).putInt(0, 0x18_0002).putInt(4, 24).putInt(8, 0x2_0001));
            assertThat(rig.target.queues.getFirst().reason)
                    .isEqualTo("the host terminated the connection: Invalid PDU Header Field at byte 2");
        }
    }

    @ParameterizedTest
    @CsvSource({"0,71,does not speak NVMe/TCP", "0,22,asks for TLS", "4,0,does not speak", "8,1,format version 1"})
    void rejectsWhatIsNoIcReq(int field, int value, String message) throws IOException {
        try (Rig rig = Rig.simulated(1);
                RawPeer peer = RawPeer.dial(rig)) {
            peer.write(RawPeer.initialization(IC_REQUEST, 0, 0, 0).put(field, (byte) value));
            assertThat(rig.target.rejections).singleElement().asString().contains(message);
        }
    }

    private static ByteBuffer flush(RawPeer peer) {
        return peer.command(Opcode.FLUSH, 1, Sgl.TRANSPORT, 0, 0, NONE);
    }

    private static ByteBuffer write(RawPeer peer, int lengthBytes) {
        return peer.command(Opcode.WRITE, 1, Sgl.IN_CAPSULE, lengthBytes, 7, Pattern.of(7, lengthBytes));
    }

    private static int status(RawPeer peer) {
        ByteBuffer pdu = peer.readPdu();
        assertThat(pdu.get(0)).isEqualTo((byte) TcpPdu.RESPONSE);
        return pdu.getInt(20) >>> 17;
    }
}
