package io.nvmf4j.tcp;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.proto.Wire;
import io.nvmf4j.proto.fabrics.TcpPdu;
import io.nvmf4j.tcp.socket.IoVector;
import io.nvmf4j.tcp.socket.ListeningSocket;
import io.nvmf4j.tcp.socket.TcpSocket;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.zip.CRC32C;

/** Either end, played byte by byte on a simulated socket. It shares no framing code with the transport. */
@SuppressWarnings("ByteBufferBackingArray") // Every buffer here comes from ByteBuffer.allocate.
final class RawPeer implements AutoCloseable {
    final TcpSocket socket;
    TestHost host;
    int digests;
    int paddingBytes;

    private final Rig rig;
    private final IoVector vector = new IoVector(1);

    private RawPeer(Rig rig, TcpSocket socket) {
        this.rig = rig;
        this.socket = socket;
    }

    /** Plays a host that has only connected. */
    static RawPeer dial(Rig rig) {
        RawPeer peer = new RawPeer(rig, rig.network.connect(rig.listener.address(), null, -1));
        rig.settle();
        return peer;
    }

    /** Plays a host that has sent its ICReq and read the ICResp. */
    static RawPeer asHost(Rig rig, int digests, int hpda) {
        RawPeer peer = dial(rig);
        peer.write(initialization(TcpPdu.IC_REQUEST, hpda, digests, 0));
        assertThat(peer.read(128)).isEqualTo(initialization(TcpPdu.IC_RESPONSE, 0, digests, 4 << 20));
        peer.digests = digests;
        return peer;
    }

    /** Plays a target that has read the ICReq of a real host. */
    static RawPeer answer(Rig rig, int digests) throws IOException {
        ListeningSocket server = rig.network.listen(Rig.ANY_PORT, -1);
        TestHost host = rig.dial(Rig.settings(server.address(), digests), 5);
        rig.settle();
        RawPeer peer = new RawPeer(rig, server.accept());
        server.close();
        peer.host = host;
        peer.digests = digests;
        assertThat(peer.read(128)).isEqualTo(initialization(TcpPdu.IC_REQUEST, 0, digests, 0));
        return peer;
    }

    /** Plays a target that has sent its ICResp, with a MAXH2CDATA of 4 KiB. */
    static RawPeer asTarget(Rig rig, int digests, int cpda) throws IOException {
        RawPeer peer = answer(rig, digests);
        peer.write(initialization(TcpPdu.IC_RESPONSE, cpda, digests, 4096));
        return peer;
    }

    static ByteBuffer bytes(int lengthBytes) {
        return ByteBuffer.allocate(lengthBytes).order(LITTLE_ENDIAN);
    }

    static ByteBuffer initialization(int type, int alignment, int digests, int limit) {
        return bytes(128)
                .put(0, (byte) type)
                .put(2, (byte) 128)
                .putInt(4, 128)
                .put(10, (byte) alignment)
                .put(11, (byte) digests)
                .putInt(12, limit);
    }

    ByteBuffer command(int opcode, int id, int sglType, int describedBytes, long key, byte[] data) {
        ByteBuffer header = bytes(72)
                .putInt(8, opcode | 0x4000 | id << 16)
                .putInt(40, describedBytes)
                .put(47, (byte) sglType)
                .putLong(48, key);
        return frame(TcpPdu.COMMAND, 0, header, data);
    }

    ByteBuffer response(int id, int status) {
        return frame(TcpPdu.RESPONSE, 0, bytes(24).putInt(20, id | status << 17), new byte[0]);
    }

    ByteBuffer transfer(int type, int flags, int id, int tag, int offsetBytes, int lengthBytes, byte[] data) {
        ByteBuffer header =
                bytes(24).putInt(8, id | tag << 16).putInt(12, offsetBytes).putInt(16, lengthBytes);
        return frame(type, flags, header, data);
    }

    void write(ByteBuffer pdu) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment copy = arena.allocateFrom(Wire.U8, pdu.array());
            for (long at = 0; at < copy.byteSize(); ) {
                long sent = socket.send(vector.clear().add(copy.address() + at, copy.byteSize() - at));
                rig.settle();
                if (sent < 0) {
                    return;
                }
                at += sent;
            }
        }
    }

    ByteBuffer read(int lengthBytes) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment into = arena.allocate(lengthBytes);
            for (long at = 0; at < lengthBytes; ) {
                rig.settle();
                long result = socket.receive(vector.clear().add(into.address() + at, lengthBytes - at));
                assertThat(result).as("bytes received").isPositive();
                at += result;
            }
            return bytes(lengthBytes).put(0, into.toArray(Wire.U8));
        }
    }

    ByteBuffer readPdu() {
        ByteBuffer start = read(8);
        int totalBytes = start.getInt(4);
        return bytes(totalBytes)
                .put(0, start.array())
                .put(8, read(totalBytes - 8).array());
    }

    /** Reads a command capsule, and returns its id. */
    int readCommand() {
        return Short.toUnsignedInt(readPdu().getShort(10));
    }

    void assertTerminated(int type, int status, int information) {
        ByteBuffer pdu = readPdu();
        assertThat(new int[] {pdu.get(0), pdu.get(1), pdu.get(2), pdu.getShort(8), pdu.getInt(10)})
                .containsExactly(type, 0, 24, status, information);
        assertThat(pdu.capacity()).isBetween(32, 152);
        assertClosed();
    }

    void assertClosed() {
        rig.settle();
        try (Arena arena = Arena.ofConfined()) {
            assertThat(socket.receive(vector.clear().add(arena.allocate(1).address(), 1)))
                    .isZero();
        }
    }

    @Override
    public void close() {
        socket.close();
    }

    private ByteBuffer frame(int type, int flags, ByteBuffer header, byte[] data) {
        boolean headerDigest = (digests & 1) != 0;
        boolean dataDigest = (digests & 2) != 0 && data.length > 0;
        int headerBytes = header.capacity();
        int dataStart = headerBytes + (headerDigest ? 4 : 0) + (data.length > 0 ? paddingBytes : 0);
        ByteBuffer pdu = bytes(dataStart + data.length + (dataDigest ? 4 : 0));
        pdu.put(0, header.array())
                .put(0, (byte) type)
                .put(1, (byte) (flags | (headerDigest ? 1 : 0) | (dataDigest ? 2 : 0)))
                .put(2, (byte) headerBytes)
                .put(3, (byte) (data.length > 0 ? dataStart : 0))
                .putInt(4, pdu.capacity())
                .put(dataStart, data);
        if (headerDigest) {
            pdu.putInt(headerBytes, crc(Arrays.copyOf(pdu.array(), headerBytes)));
        }
        return dataDigest ? pdu.putInt(dataStart + data.length, crc(data)) : pdu;
    }

    static int crc(byte[] bytes) {
        CRC32C crc = new CRC32C();
        crc.update(bytes);
        return (int) crc.getValue();
    }
}
