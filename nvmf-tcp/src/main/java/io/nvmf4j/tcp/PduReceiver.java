package io.nvmf4j.tcp;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.memory.Span;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.proto.TcpPdu;
import io.nvmf4j.proto.Wire;
import io.nvmf4j.tcp.socket.IoVector;
import io.nvmf4j.tcp.socket.TcpSocket;
import java.lang.foreign.MemorySegment;
import java.util.Objects;

/**
 * Turns a connection's byte stream into headers and data. Small PDUs arrive many at a time in the reactor's staging
 * buffer, which is consumed whole before the next connection uses it; between reads only the start of a header is kept.
 * Large data goes from the socket straight to its destination. The connection's thread owns it.
 */
final class PduReceiver {
    /** From this size on, a system call per PDU costs less than a second copy. */
    private static final int LARGE_BYTES = 32 * 1024;

    /** What is read past large data: enough for the headers before the next, and little of its data. */
    private static final int LOOK_AHEAD_BYTES = 512;

    private enum State {
        HEADER,
        PADDING,
        DATA,
        DIGEST
    }

    private final TcpQueue connection;
    private final PduFraming framing;
    private final PduDigest crc;
    private final IoVector vector;
    private final MemorySegment staging;
    private final byte[] kept = new byte[TcpPdu.COMMAND_BYTES + TcpPdu.DIGEST_BYTES];
    private final Span destination = new Span();
    private State state = State.HEADER;
    private int keptBytes;
    private int paddingBytes;
    private int filledBytes;
    private boolean expectsLarge;
    private long receivedBytes;

    PduReceiver(TcpQueue connection, PduFraming framing, TcpPoller poller) {
        this.connection = connection;
        this.framing = framing;
        this.crc = poller.crc;
        this.vector = poller.vector;
        this.staging = poller.staging;
    }

    long receivedBytes() {
        return receivedBytes;
    }

    boolean isWithinPdu() {
        return state != State.HEADER || keptBytes > 0;
    }

    /** Says where the data of the header that is being handled goes. */
    void expect(Region region, long offsetBytes, int lengthBytes) {
        destination.set(region, offsetBytes, lengthBytes);
    }

    void expect(Span within, int offsetBytes, int lengthBytes) {
        Objects.checkFromIndexSize(offsetBytes, lengthBytes, within.lengthBytes());
        expect(within.region(), within.offsetBytes() + offsetBytes, lengthBytes);
    }

    /** Handles bytes that the handshake has read. */
    void replay(byte[] bytes) {
        MemorySegment.copy(bytes, 0, staging, Wire.U8, 0, bytes.length);
        parse(bytes.length);
    }

    /** Reads once, and handles all that came. Returns whether anything happened. */
    boolean receive(TcpSocket socket) {
        int directBytes = state == State.DATA && expectsLarge ? destination.lengthBytes() - filledBytes : 0;
        vector.clear();
        if (directBytes > 0) {
            vector.add(destination.address() + filledBytes, directBytes);
        }
        vector.add(staging.address() + keptBytes, expectsLarge ? LOOK_AHEAD_BYTES : staging.byteSize() - keptBytes);
        if (!connection.enterMemory()) {
            return true;
        }
        long result = socket.receive(vector);
        connection.leaveMemory();
        if (result == -Errno.EAGAIN) {
            return false;
        }
        if (result <= 0) {
            connection.onTransferFailed(result);
            return true;
        }
        receivedBytes += result;
        int direct = (int) Math.min(result, directBytes);
        if (direct > 0) {
            filled(direct);
        } else if (result == LOOK_AHEAD_BYTES) {
            // Perhaps a run of PDUs without data. Parsing sets it again if large data is among them.
            expectsLarge = false;
        }
        if (keptBytes > 0) {
            MemorySegment.copy(kept, 0, staging, Wire.U8, 0, keptBytes);
        }
        parse(keptBytes + (int) (result - direct));
        return true;
    }

    private void parse(int end) {
        int at = 0;
        try {
            while (at < end && connection.isOpen()) {
                int used = switch (state) {
                    case HEADER -> header(at, end - at);
                    case PADDING -> padding(end - at);
                    case DATA -> data(at, end - at);
                    case DIGEST -> digest(at, end - at);
                };
                if (used == 0) {
                    break;
                }
                at += used;
            }
        } catch (PduException violation) {
            int headerBytes = Math.max(TcpPdu.COMMON_BYTES, TcpPdu.headerBytesOf(TcpPdu.type(staging, at)));
            connection.terminate(violation, staging.asSlice(at, Math.min(end - at, headerBytes)));
        }
        keptBytes = connection.isOpen() ? end - at : 0;
        if (keptBytes > 0) {
            MemorySegment.copy(staging, Wire.U8, at, kept, 0, keptBytes);
        }
    }

    private int header(int at, int availableBytes) throws PduException {
        if (availableBytes < TcpPdu.COMMON_BYTES) {
            return 0;
        }
        int headerBytes = framing.checkStart(staging, at);
        if (availableBytes < headerBytes) {
            return 0;
        }
        if (TcpPdu.type(staging, at) == framing.end().peerTerminate) {
            connection.onTerminated(framing.end().terminated(staging, at));
            return headerBytes;
        }
        long dataBytes = framing.checkHeader(staging, at, headerBytes, crc);
        connection.onHeader(staging, at, dataBytes);
        if (dataBytes > 0) {
            paddingBytes = TcpPdu.dataStart(staging, at) - headerBytes;
            filledBytes = 0;
            expectsLarge = dataBytes >= LARGE_BYTES;
            state = paddingBytes > 0 ? State.PADDING : State.DATA;
        }
        return headerBytes;
    }

    private int padding(int availableBytes) {
        int bytes = Math.min(availableBytes, paddingBytes);
        paddingBytes -= bytes;
        if (paddingBytes == 0) {
            state = State.DATA;
        }
        return bytes;
    }

    private int data(int at, int availableBytes) {
        int bytes = Math.min(availableBytes, destination.lengthBytes() - filledBytes);
        if (connection.enterMemory()) {
            MemorySegment.copy(
                    staging, at, destination.region().segment(), destination.offsetBytes() + filledBytes, bytes);
            connection.leaveMemory();
            filled(bytes);
        }
        return bytes;
    }

    private void filled(int bytes) {
        filledBytes += bytes;
        if (filledBytes < destination.lengthBytes()) {
            return;
        }
        if (framing.dataDigestBytes() != 0) {
            state = State.DIGEST;
        } else {
            state = State.HEADER;
            connection.onData(filledBytes, true);
        }
    }

    private int digest(int at, int availableBytes) {
        if (availableBytes < TcpPdu.DIGEST_BYTES || !connection.enterMemory()) {
            return 0;
        }
        boolean intact = staging.get(Wire.LE32, at) == crc.of(destination.address(), filledBytes);
        connection.leaveMemory();
        state = State.HEADER;
        connection.onData(filledBytes, intact);
        return TcpPdu.DIGEST_BYTES;
    }
}
