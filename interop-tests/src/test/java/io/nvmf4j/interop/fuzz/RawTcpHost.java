package io.nvmf4j.interop.fuzz;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.interop.sim.world.World;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Completion;
import io.nvmf4j.proto.Sgl;
import io.nvmf4j.proto.Wire;
import io.nvmf4j.proto.fabrics.TcpPdu;
import io.nvmf4j.tcp.socket.TcpSocket;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;
import java.util.HashMap;
import java.util.Map;
import java.util.zip.CRC32C;

/** A {@link RawHost} on a simulated socket. */
final class RawTcpHost extends RawHost {
    private record Wanted(int commandId, int tag, int offsetBytes, int lengthBytes) {}

    private final TcpSocket socket;
    private final PduStream input = new PduStream();
    private final Deque<byte[]> output = new ArrayDeque<>();
    private final Deque<Wanted> wanted = new ArrayDeque<>();
    private final Map<Integer, byte[]> unsentData = new HashMap<>();
    private final int digests;
    private boolean stalled;

    /** The handshake is sent in place of the ICReq. */
    RawTcpHost(World world, byte[] handshake) {
        socket = world.network.connect(TargetFixture.ADDRESS, null, -1);
        desynchronized = handshake.length != TcpPdu.IC_BYTES;
        digests = TcpPdu.digests(MemorySegment.ofArray(Arrays.copyOf(handshake, TcpPdu.IC_BYTES)), 0);
        queue(handshake);
    }

    @Override
    void command(Command command, byte[] data, Flip flip) {
        boolean inCapsule = command.sglType() == Sgl.IN_CAPSULE;
        byte[] header = new byte[TcpPdu.COMMAND_BYTES];
        command.writeTo(MemorySegment.ofArray(header), TcpPdu.COMMON_BYTES);
        unsentData.put(command.id(), data);
        sent++;
        frame(TcpPdu.COMMAND, 0, header, inCapsule ? data : new byte[0], flip);
    }

    @Override
    void data(int lengthBytes, Flip flip) {
        Wanted range = wanted.isEmpty() ? new Wanted(0, 0, 0, 512) : wanted.remove();
        int bytes = lengthBytes == 0 ? range.lengthBytes() : lengthBytes;
        int end = range.offsetBytes() + bytes;
        boolean last = bytes >= range.lengthBytes();
        if (!last) {
            wanted.addFirst(new Wanted(range.commandId(), range.tag(), end, range.lengthBytes() - bytes));
        }
        byte[] header = new byte[TcpPdu.SHORT_BYTES];
        TcpPdu.putTransfer(
                MemorySegment.ofArray(header), 0, range.commandId(), range.tag(), range.offsetBytes(), bytes);
        byte[] all = Arrays.copyOf(unsentData.getOrDefault(range.commandId(), new byte[0]), end);
        frame(TcpPdu.H2C_DATA, last ? TcpPdu.LAST : 0, header, Arrays.copyOfRange(all, end - bytes, end), flip);
    }

    @Override
    void raw(byte[] bytes) {
        desynchronized = true;
        queue(bytes);
    }

    @Override
    void stall(boolean on) {
        stalled = on;
    }

    @Override
    void cut() {
        socket.abort();
        ended = true;
    }

    @Override
    boolean pump() {
        boolean moved = false;
        for (long result; !output.isEmpty() && (result = PduStream.send(socket, output.element())) > 0; ) {
            byte[] first = output.remove();
            if (result < first.length) {
                output.addFirst(Arrays.copyOfRange(first, (int) result, first.length));
            }
            moved = true;
        }
        for (long result; !stalled && !ended && (result = input.receive(socket)) != -Errno.EAGAIN; ) {
            ended = result <= 0;
            moved = true;
        }
        for (byte[] pdu; (pdu = input.next()) != null; ) {
            onPdu(MemorySegment.ofArray(pdu));
        }
        return moved;
    }

    @Override
    void close() {
        socket.close();
    }

    private void onPdu(MemorySegment pdu) {
        int type = TcpPdu.type(pdu, 0);
        if (type == TcpPdu.RESPONSE) {
            answers.add(new Completion().readFrom(pdu, TcpPdu.COMMON_BYTES));
        } else if (type == TcpPdu.C2H_DATA && (TcpPdu.flags(pdu, 0) & TcpPdu.SUCCESS) != 0) {
            answers.add(new Completion().set(0, 0, 0, TcpPdu.commandId(pdu, 0), 0));
        } else if (type == TcpPdu.R2T) {
            int offsetBytes = (int) TcpPdu.offsetBytes(pdu, 0);
            int lengthBytes = (int) TcpPdu.lengthBytes(pdu, 0);
            wanted.add(new Wanted(TcpPdu.commandId(pdu, 0), TcpPdu.tag(pdu, 0), offsetBytes, lengthBytes));
        }
    }

    private void frame(int type, int flags, byte[] header, byte[] data, Flip flip) {
        boolean headerDigest = (digests & TcpPdu.HEADER_DIGEST) != 0;
        boolean dataDigest = (digests & TcpPdu.DATA_DIGEST) != 0 && data.length > 0;
        int dataStart = header.length + (headerDigest ? TcpPdu.DIGEST_BYTES : 0);
        byte[] pdu = new byte[dataStart + data.length + (dataDigest ? TcpPdu.DIGEST_BYTES : 0)];
        MemorySegment view = MemorySegment.ofArray(pdu);
        System.arraycopy(header, 0, pdu, 0, header.length);
        System.arraycopy(data, 0, pdu, dataStart, data.length);
        int allFlags = flags | (headerDigest ? TcpPdu.HEADER_DIGEST : 0) | (dataDigest ? TcpPdu.DATA_DIGEST : 0);
        TcpPdu.putCommon(view, 0, type, allFlags, data.length == 0 ? 0 : dataStart, pdu.length);
        flip.apply(pdu);
        desynchronized |= flip.mask() != 0;
        // A flip in the header gets past its digest, and one in the data does not.
        if (headerDigest) {
            view.set(Wire.LE32, header.length, crc(pdu, header.length));
        }
        if (dataDigest) {
            view.set(Wire.LE32, dataStart + data.length, crc(data, data.length));
        }
        queue(pdu);
    }

    private void queue(byte[] bytes) {
        if (bytes.length > 0) {
            output.add(bytes);
        }
    }

    private static int crc(byte[] bytes, int lengthBytes) {
        CRC32C crc = new CRC32C();
        crc.update(bytes, 0, lengthBytes);
        return (int) crc.getValue();
    }
}
