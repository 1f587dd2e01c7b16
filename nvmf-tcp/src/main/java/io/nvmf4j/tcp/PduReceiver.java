package io.nvmf4j.tcp;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.memory.Span;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.proto.Wire;
import io.nvmf4j.proto.fabrics.TcpPdu;
import io.nvmf4j.tcp.socket.IoVector;
import io.nvmf4j.tcp.socket.TcpSocket;
import java.lang.foreign.MemorySegment;
import java.util.Objects;

/**
 * Parses a connection's byte stream into PDU headers and data. Small PDUs are read many at a time into a receive buffer
 * that all queues of the reactor share. That buffer is parsed completely before the next queue uses it, so only an
 * incomplete header or digest is kept between reads. Large data is read straight into its destination. The queue's
 * reactor owns it.
 */
final class PduReceiver {
    /** From this size on, a system call per PDU costs less than a second copy. */
    private static final int LARGE_BYTES = 32 * 1024;

    /** How much to read after large data: enough for the next headers, but little of the next PDU's data. */
    private static final int LOOK_AHEAD_BYTES = 512;

    private enum State {
        HEADER,
        PADDING,
        DATA,
        DIGEST
    }

    private final TcpQueue queue;
    private final PduFraming framing;
    private final PduDigest crc;
    private final IoVector vector;
    private final MemorySegment buffer;
    private final byte[] kept = new byte[TcpPdu.COMMAND_BYTES + TcpPdu.DIGEST_BYTES];
    private final Span destination = new Span();
    private State state = State.HEADER;
    private int keptBytes;
    private int paddingBytes;
    private int filledBytes;
    private boolean expectsLarge;
    private long receivedBytes;

    PduReceiver(TcpQueue queue, PduFraming framing, TcpPoller poller) {
        this.queue = queue;
        this.framing = framing;
        this.crc = poller.crc;
        this.vector = poller.vector;
        this.buffer = poller.receiveBuffer;
    }

    long receivedBytes() {
        return receivedBytes;
    }

    boolean isWithinPdu() {
        return state != State.HEADER || keptBytes > 0;
    }

    /** Sets the destination for the data of the PDU whose header is being handled. */
    void expect(Region region, long offsetBytes, int lengthBytes) {
        destination.set(region, offsetBytes, lengthBytes);
    }

    void expect(Span within, int offsetBytes, int lengthBytes) {
        Objects.checkFromIndexSize(offsetBytes, lengthBytes, within.lengthBytes());
        expect(within.region(), within.offsetBytes() + offsetBytes, lengthBytes);
    }

    /** Handles bytes that the handshake has read. */
    void replay(byte[] bytes) {
        MemorySegment.copy(bytes, 0, buffer, Wire.U8, 0, bytes.length);
        parse(bytes.length);
    }

    /** Reads from the socket once, and handles everything that arrived. Returns whether anything happened. */
    boolean receive(TcpSocket socket) {
        int directBytes = state == State.DATA && expectsLarge ? destination.lengthBytes() - filledBytes : 0;
        vector.clear();
        if (directBytes > 0) {
            vector.add(destination.address() + filledBytes, directBytes);
        }
        vector.add(buffer.address() + keptBytes, expectsLarge ? LOOK_AHEAD_BYTES : buffer.byteSize() - keptBytes);
        if (!queue.beginBufferAccess()) {
            return true;
        }
        long result = socket.receive(vector);
        queue.endBufferAccess();
        if (result == -Errno.EAGAIN) {
            return false;
        }
        if (result <= 0) {
            queue.onTransferFailed(result);
            return true;
        }
        receivedBytes += result;
        int direct = (int) Math.min(result, directBytes);
        if (direct > 0) {
            filled(direct);
        } else if (result == LOOK_AHEAD_BYTES) {
            // This may be a run of PDUs without data. Parsing sets the flag again if it finds large data.
            expectsLarge = false;
        }
        if (keptBytes > 0) {
            MemorySegment.copy(kept, 0, buffer, Wire.U8, 0, keptBytes);
        }
        parse(keptBytes + (int) (result - direct));
        return true;
    }

    private void parse(int end) {
        int at = 0;
        try {
            while (at < end && queue.isOpen()) {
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
            int headerBytes = Math.max(TcpPdu.COMMON_BYTES, TcpPdu.headerBytesOf(TcpPdu.type(buffer, at)));
            queue.terminate(violation, buffer.asSlice(at, Math.min(end - at, headerBytes)));
        }
        keptBytes = queue.isOpen() ? end - at : 0;
        if (keptBytes > 0) {
            MemorySegment.copy(buffer, Wire.U8, at, kept, 0, keptBytes);
        }
    }

    private int header(int at, int availableBytes) throws PduException {
        if (availableBytes < TcpPdu.COMMON_BYTES) {
            return 0;
        }
        int headerBytes = framing.checkStart(buffer, at);
        if (availableBytes < headerBytes) {
            return 0;
        }
        if (TcpPdu.type(buffer, at) == framing.end().peerTerminate) {
            queue.fail(framing.end().describeTermination(buffer, at), DisconnectKind.ERROR);
            return headerBytes;
        }
        long dataBytes = framing.checkHeader(buffer, at, headerBytes, crc);
        queue.onHeader(buffer, at, dataBytes);
        if (dataBytes > 0) {
            paddingBytes = TcpPdu.dataStart(buffer, at) - headerBytes;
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
        if (queue.beginBufferAccess()) {
            MemorySegment.copy(
                    buffer, at, destination.region().segment(), destination.offsetBytes() + filledBytes, bytes);
            queue.endBufferAccess();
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
            queue.onData(filledBytes, true);
        }
    }

    private int digest(int at, int availableBytes) {
        if (availableBytes < TcpPdu.DIGEST_BYTES || !queue.beginBufferAccess()) {
            return 0;
        }
        boolean intact = buffer.get(Wire.LE32, at) == crc.of(destination.address(), filledBytes);
        queue.endBufferAccess();
        state = State.HEADER;
        queue.onData(filledBytes, intact);
        return TcpPdu.DIGEST_BYTES;
    }
}
