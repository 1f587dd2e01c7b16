package io.nvmf4j.tcp;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.memory.Span;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Completion;
import io.nvmf4j.proto.Wire;
import io.nvmf4j.proto.fabrics.TcpPdu;
import io.nvmf4j.tcp.socket.IoVector;
import io.nvmf4j.tcp.socket.TcpSocket;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.Objects;

/**
 * The PDUs that a connection has yet to send. Headers and digests are stored one after another in the sender's own
 * buffer. Data is not copied. It stays borrowed until {@link #sentBytes} reaches the value that {@link #queuedBytes}
 * had just after the PDU was queued. Each slot may have one PDU with data queued. The queue's reactor owns it.
 */
final class PduSender {
    /** The most that one slot queues besides data: a padded header, a data digest, and a response or an R2T. */
    private static final int SLOT_BYTES = 192;

    /** Stands in for an address, and means the next bytes of the header buffer. */
    private static final long HEADERS = 0;

    private final PduFraming framing;
    private final Region region;
    private final MemorySegment headers;
    private final int backlogBytes;
    private final long[] rangeAddresses;
    private final int[] rangeBytes;
    private PduDigest crc;
    private int rangeCount;
    private int headersEnd;
    private long queuedBytes;
    private long sentBytes;

    @SuppressWarnings("NullAway.Init")
    PduSender(PduFraming framing, int slotCount) throws IOException {
        this.framing = framing;
        backlogBytes = slotCount * SLOT_BYTES;
        rangeAddresses = new long[2 * slotCount + 1];
        rangeBytes = new int[rangeAddresses.length];
        region = Region.allocate(regionBytes(slotCount));
        headers = region.segment();
    }

    static long regionBytes(int slotCount) {
        return Region.wholePages(2L * slotCount * SLOT_BYTES + TcpPdu.MAX_TERMINATE_BYTES);
    }

    /** Sets the reactor's shared digest calculator. Call it on that reactor, before anything is queued. */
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
        return rangeCount == 0;
    }

    /**
     * Whether more headers are queued than a host within its queue size can cause. While this is false, the buffer has
     * room for whatever the slots may add.
     */
    boolean isOverrun() {
        return headersEnd > backlogBytes;
    }

    /** Queues a CapsuleCmd PDU with this much in-capsule data. */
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

    /** Sends as much as the socket accepts. Returns 0, or a negated error number other than EAGAIN. */
    long send(TcpSocket socket, IoVector vector) {
        while (rangeCount > 0) {
            long offeredBytes = gather(vector);
            long result = socket.send(vector);
            if (result < 0) {
                return result == -Errno.EAGAIN ? 0 : result;
            }
            sentBytes += result;
            if (sentBytes == queuedBytes) {
                rangeCount = 0;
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
        for (int i = 0, count = Math.min(rangeCount, IoVector.MAX_RANGES); i < count; i++) {
            if (rangeAddresses[i] == HEADERS) {
                vector.add(nextHeader, rangeBytes[i]);
                nextHeader += rangeBytes[i];
            } else {
                vector.add(rangeAddresses[i], rangeBytes[i]);
            }
            totalBytes += rangeBytes[i];
        }
        return totalBytes;
    }

    /** After a partial send, drops the bytes that were sent and moves the rest to the front. */
    private void drop(long bytes) {
        int first = 0;
        int headerBytes = 0;
        for (long left = bytes; left > 0; ) {
            int taken = (int) Math.min(left, rangeBytes[first]);
            if (rangeAddresses[first] == HEADERS) {
                headerBytes += taken;
            } else {
                rangeAddresses[first] += taken;
            }
            left -= taken;
            rangeBytes[first] -= taken;
            if (rangeBytes[first] == 0) {
                first++;
            }
        }
        rangeCount -= first;
        headersEnd -= headerBytes;
        System.arraycopy(rangeAddresses, first, rangeAddresses, 0, rangeCount);
        System.arraycopy(rangeBytes, first, rangeBytes, 0, rangeCount);
        MemorySegment.copy(headers, headerBytes, headers, 0, headersEnd);
    }

    private void finish(int type, int flags, int dataBytes) {
        addHeaders(framing.finishHeader(headers, headersEnd, type, flags, dataBytes, crc));
    }

    private void addData(Span data, int offsetBytes, int lengthBytes) {
        long address = data.address() + Objects.checkFromIndexSize(offsetBytes, lengthBytes, data.lengthBytes());
        addRange(address, lengthBytes);
        if (framing.dataDigestBytes() != 0) {
            headers.set(Wire.LE32, headersEnd, crc.of(address, lengthBytes));
            addHeaders(TcpPdu.DIGEST_BYTES);
        }
    }

    private void addHeaders(int bytes) {
        headersEnd += bytes;
        if (rangeCount > 0 && rangeAddresses[rangeCount - 1] == HEADERS) {
            rangeBytes[rangeCount - 1] += bytes;
            queuedBytes += bytes;
        } else {
            addRange(HEADERS, bytes);
        }
    }

    private void addRange(long address, int bytes) {
        rangeAddresses[rangeCount] = address;
        rangeBytes[rangeCount++] = bytes;
        queuedBytes += bytes;
    }
}
