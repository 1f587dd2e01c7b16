package io.nvmf4j.interop.fuzz;

import io.nvmf4j.core.os.Libc;
import io.nvmf4j.proto.Wire;
import io.nvmf4j.proto.fabrics.TcpPdu;
import io.nvmf4j.tcp.socket.IoVector;
import io.nvmf4j.tcp.socket.TcpSocket;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/** Cuts what the target sends into PDUs. All instances belong to one thread. */
final class PduStream {
    private static final MemorySegment SCRATCH = Arena.global().allocate(64 * 1024);
    private static final IoVector VECTOR = new IoVector(1);

    private byte[] held = new byte[256];
    private int heldBytes;

    /** Returns what {@link TcpSocket#send} does. */
    static long send(TcpSocket socket, byte[] bytes) {
        int lengthBytes = (int) Math.min(bytes.length, SCRATCH.byteSize());
        MemorySegment.copy(bytes, 0, SCRATCH, Wire.U8, 0, lengthBytes);
        return socket.send(VECTOR.clear().add(SCRATCH.address(), lengthBytes));
    }

    /** Returns what {@link TcpSocket#receive} does. */
    long receive(TcpSocket socket) {
        long result = socket.receive(VECTOR.clear().add(SCRATCH.address(), SCRATCH.byteSize()));
        add(SCRATCH.address(), (int) Math.max(result, 0));
        return result;
    }

    void add(long address, int lengthBytes) {
        if (heldBytes + lengthBytes > held.length) {
            held = Arrays.copyOf(held, 2 * (heldBytes + lengthBytes));
        }
        MemorySegment.copy(Libc.MEMORY, Wire.U8, address, held, heldBytes, lengthBytes);
        heldBytes += lengthBytes;
    }

    /** Null until a whole PDU is there. */
    byte[] next() {
        if (heldBytes < TcpPdu.COMMON_BYTES) {
            return null;
        }
        MemorySegment view = MemorySegment.ofArray(held);
        int type = TcpPdu.type(view, 0);
        long totalBytes = TcpPdu.totalBytes(view, 0);
        if (type % 2 == 0 || TcpPdu.headerBytes(view, 0) != TcpPdu.headerBytesOf(type) || totalBytes < 24) {
            throw new AssertionError("the target sent a malformed PDU of type " + type + " and length " + totalBytes);
        } else if (heldBytes < totalBytes) {
            return null;
        }
        byte[] pdu = Arrays.copyOf(held, (int) totalBytes);
        heldBytes -= pdu.length;
        System.arraycopy(held, pdu.length, held, 0, heldBytes);
        return pdu;
    }
}
