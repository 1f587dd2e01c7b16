package io.nvmf4j.tcp;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.memory.Span;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Completion;
import io.nvmf4j.proto.TcpPdu;
import io.nvmf4j.proto.Wire;
import io.nvmf4j.tcp.socket.IoVector;
import io.nvmf4j.tcp.socket.TcpSocket;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.Objects;

/**
 * The PDUs that a connection has yet to send. Headers and digests lie end to end in a buffer of its own; data stays
 * where it is, and is borrowed until {@link #sentBytes} passes the {@link #queuedBytes} that followed it. The
 * connection's thread owns it. Each slot may have one PDU with data queued.
 */
final class PduSender {
    /** The most that one slot queues besides data: a padded header, a data digest, and a response or an R2T. */
    private static final int SLOT_BYTES = 192;

    /** In place of an address: the next bytes of the header buffer. */
    private static final long HEADERS = 0;

    private final PduFraming framing;
    private final Region region;
    private final MemorySegment headers;
    private final int backlogBytes;
    private final long[] pieceAddresses;
    private final int[] pieceBytes;
    private PduDigest crc;
    private int pieceCount;
    private int headersEnd;
    private long queuedBytes;
    private long sentBytes;

    @SuppressWarnings("NullAway.Init")
    PduSender(PduFraming framing, int slotCount) throws IOException {
        this.framing = framing;
        backlogBytes = slotCount * SLOT_BYTES;
        pieceAddresses = new long[2 * slotCount + 1];
        pieceBytes = new int[pieceAddresses.length];
        region = Region.allocate(regionBytes(slotCount));
        headers = region.segment();
    }

    static long regionBytes(int slotCount) {
        return Region.wholePages(2L * slotCount * SLOT_BYTES + TcpPdu.MAX_TERMINATE_BYTES);
    }

    /** Called before anything is queued, on the thread that owns the argument. */
    void use(PduDigest shared) {
        crc = shared;
    }

    long queuedBytes() {
        return queuedBytes;
    }

    long sentBytes() {
        return sentBytes;
    }

    boolean isEmpty() {
        return pieceCount == 0;
    }

    /** Whether more waits than all slots together can have caused. Until then, there is room for all they may add. */
    boolean isOverrun() {
        return headersEnd > backlogBytes;
    }

    /** Queues a command capsule, with the first bytes of the data in it. */
    void command(Command command, Span data, int inCapsuleBytes) {
        command.writeTo(headers, headersEnd + TcpPdu.COMMON_BYTES);
        finish(TcpPdu.COMMAND, 0, inCapsuleBytes);
        if (inCapsuleBytes > 0) {
            addData(data, 0, inCapsuleBytes);
        }
    }

    void response(Completion completion) {
        completion.writeTo(headers, headersEnd + TcpPdu.COMMON_BYTES);
        finish(TcpPdu.RESPONSE, 0, 0);
    }

    void readyToTransfer(int commandId, int tag, int lengthBytes) {
        TcpPdu.putTransfer(headers, headersEnd, commandId, tag, 0, lengthBytes);
        finish(TcpPdu.R2T, 0, 0);
    }

    void data(int type, int flags, int commandId, int tag, Span data, int offsetBytes, int lengthBytes) {
        TcpPdu.putTransfer(headers, headersEnd, commandId, tag, offsetBytes, lengthBytes);
        finish(type, flags, lengthBytes);
        addData(data, offsetBytes, lengthBytes);
    }

    void terminate(PduException violation, MemorySegment faulty) {
        int type = framing.end().ownTerminate;
        addHeaders(TcpPdu.putTerminate(headers, headersEnd, type, violation.status, violation.information, faulty));
    }

    /** Sends what the socket takes. Returns 0, or a negated error number other than EAGAIN. */
    long send(TcpSocket socket, IoVector vector) {
        while (pieceCount > 0) {
            long offeredBytes = gather(vector);
            long result = socket.send(vector);
            if (result < 0) {
                return result == -Errno.EAGAIN ? 0 : result;
            }
            sentBytes += result;
            if (sentBytes == queuedBytes) {
                pieceCount = 0;
                headersEnd = 0;
            } else {
                drop(result);
            }
            if (result < offeredBytes) {
                break;
            }
        }
        return 0;
    }

    void free() {
        region.free();
    }

    private long gather(IoVector vector) {
        vector.clear();
        long nextHeader = region.address();
        long totalBytes = 0;
        for (int i = 0, count = Math.min(pieceCount, IoVector.MAX_RANGES); i < count; i++) {
            if (pieceAddresses[i] == HEADERS) {
                vector.add(nextHeader, pieceBytes[i]);
                nextHeader += pieceBytes[i];
            } else {
                vector.add(pieceAddresses[i], pieceBytes[i]);
            }
            totalBytes += pieceBytes[i];
        }
        return totalBytes;
    }

    /** Forgets the first bytes, which are not all, and moves the rest to the front. */
    private void drop(long bytes) {
        int first = 0;
        int headerBytes = 0;
        for (long left = bytes; left > 0; ) {
            int taken = (int) Math.min(left, pieceBytes[first]);
            if (pieceAddresses[first] == HEADERS) {
                headerBytes += taken;
            } else {
                pieceAddresses[first] += taken;
            }
            left -= taken;
            pieceBytes[first] -= taken;
            if (pieceBytes[first] == 0) {
                first++;
            }
        }
        pieceCount -= first;
        headersEnd -= headerBytes;
        System.arraycopy(pieceAddresses, first, pieceAddresses, 0, pieceCount);
        System.arraycopy(pieceBytes, first, pieceBytes, 0, pieceCount);
        MemorySegment.copy(headers, headerBytes, headers, 0, headersEnd);
    }

    private void finish(int type, int flags, int dataBytes) {
        addHeaders(framing.finishHeader(headers, headersEnd, type, flags, dataBytes, crc));
    }

    private void addData(Span data, int offsetBytes, int lengthBytes) {
        long address = data.address() + Objects.checkFromIndexSize(offsetBytes, lengthBytes, data.lengthBytes());
        addPiece(address, lengthBytes);
        if (framing.dataDigestBytes() != 0) {
            headers.set(Wire.LE32, headersEnd, crc.of(address, lengthBytes));
            addHeaders(TcpPdu.DIGEST_BYTES);
        }
    }

    private void addHeaders(int bytes) {
        headersEnd += bytes;
        if (pieceCount > 0 && pieceAddresses[pieceCount - 1] == HEADERS) {
            pieceBytes[pieceCount - 1] += bytes;
            queuedBytes += bytes;
        } else {
            addPiece(HEADERS, bytes);
        }
    }

    private void addPiece(long address, int bytes) {
        pieceAddresses[pieceCount] = address;
        pieceBytes[pieceCount++] = bytes;
        queuedBytes += bytes;
    }
}
