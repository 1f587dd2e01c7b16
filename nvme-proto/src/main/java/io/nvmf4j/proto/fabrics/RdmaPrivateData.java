package io.nvmf4j.proto.fabrics;

import io.nvmf4j.proto.Field;
import java.lang.foreign.MemorySegment;
import java.util.OptionalInt;

/**
 * The private data of the connection manager's request, accept and reject (RDMA Transport 1.3 section 3.1.4).
 * InfiniBand and RoCE pad the data and iWARP does not, so bytes after the structure are ignored.
 */
public final class RdmaPrivateData {
    public static final int INVALID_LENGTH = 1;
    public static final int INVALID_FORMAT = 2;
    public static final int INVALID_QUEUE_ID = 3;
    public static final int INVALID_SEND_QUEUE_SIZE = 4;
    public static final int INVALID_RECEIVE_QUEUE_SIZE = 5;
    public static final int NO_RESOURCES = 6;
    public static final int INVALID_IRD = 7;
    public static final int INVALID_ORD = 8;
    public static final int INVALID_CONTROLLER_ID = 9;

    private static final int BYTES = 32;
    private static final int REJECT_BYTES = 4;
    private static final Field RECFMT = new Field(0, 2);
    private static final Field QID = new Field(2, 2);
    private static final Field HRQSIZE = new Field(4, 2);
    private static final Field HSQSIZE = new Field(6, 2);
    private static final Field CNTLID = new Field(8, 2);
    private static final Field CRQSIZE = new Field(2, 2);
    private static final Field STS = new Field(2, 2);

    private RdmaPrivateData() {}

    /**
     * A host's request for a queue.
     *
     * @param receiveEntries HRQSIZE: the responses that the host has room for
     * @param sendEntries HSQSIZE + 1
     * @param controllerId 0 for an admin queue
     */
    public record Request(int queueId, int receiveEntries, int sendEntries, int controllerId) {
        public byte[] encode() {
            byte[] bytes = new byte[BYTES];
            MemorySegment data = MemorySegment.ofArray(bytes);
            QID.set(data, queueId);
            HRQSIZE.set(data, receiveEntries);
            HSQSIZE.set(data, sendEntries - 1);
            CNTLID.set(data, controllerId);
            return bytes;
        }

        /** The status to reject these bytes with, or none if they are a request that can be decoded and served. */
        public static OptionalInt fault(byte[] bytes) {
            if (bytes.length < BYTES) {
                return OptionalInt.of(INVALID_LENGTH);
            }
            MemorySegment data = MemorySegment.ofArray(bytes);
            if (RECFMT.get(data) != 0) {
                return OptionalInt.of(INVALID_FORMAT);
            }
            if (HSQSIZE.get(data) == 0) {
                return OptionalInt.of(INVALID_SEND_QUEUE_SIZE);
            }
            // Each command that may be outstanding needs a receive for its response.
            return HRQSIZE.get(data) < HSQSIZE.get(data)
                    ? OptionalInt.of(INVALID_RECEIVE_QUEUE_SIZE)
                    : OptionalInt.empty();
        }

        public static Request decode(byte[] bytes) {
            MemorySegment data = MemorySegment.ofArray(bytes);
            return new Request(QID.getInt(data), HRQSIZE.getInt(data), HSQSIZE.getInt(data) + 1, CNTLID.getInt(data));
        }
    }

    /** Accepts a queue, with CRQSIZE: the commands that the controller has room for. */
    public static byte[] accept(int receiveEntries) {
        byte[] bytes = new byte[BYTES];
        CRQSIZE.set(MemorySegment.ofArray(bytes), receiveEntries);
        return bytes;
    }

    /** CRQSIZE, unless the target sent none. */
    public static OptionalInt acceptedEntries(byte[] bytes) {
        return nonZero(bytes, CRQSIZE);
    }

    public static byte[] reject(int status) {
        byte[] bytes = new byte[REJECT_BYTES];
        STS.set(MemorySegment.ofArray(bytes), status);
        return bytes;
    }

    /** STS, unless the target sent none. */
    public static OptionalInt rejectStatus(byte[] bytes) {
        return nonZero(bytes, STS);
    }

    public static String describe(int rejectStatus) {
        return switch (rejectStatus) {
            case INVALID_LENGTH -> "invalid private data length";
            case INVALID_FORMAT -> "invalid record format";
            case INVALID_QUEUE_ID -> "invalid queue id";
            case INVALID_SEND_QUEUE_SIZE -> "invalid host send queue size";
            case INVALID_RECEIVE_QUEUE_SIZE -> "invalid host receive queue size";
            case NO_RESOURCES -> "no resources";
            case INVALID_IRD -> "invalid inbound RDMA READ depth";
            case INVALID_ORD -> "invalid outbound RDMA READ depth";
            case INVALID_CONTROLLER_ID -> "invalid controller id";
            default -> "status " + rejectStatus;
        };
    }

    private static OptionalInt nonZero(byte[] bytes, Field field) {
        MemorySegment data = MemorySegment.ofArray(bytes);
        boolean present = bytes.length >= field.offsetBytes() + field.sizeBytes()
                && RECFMT.get(data) == 0
                && field.get(data) != 0;
        return present ? OptionalInt.of(field.getInt(data)) : OptionalInt.empty();
    }
}
