package io.nvmf4j.proto.fabrics;

import static io.nvmf4j.proto.Wire.LE16;
import static io.nvmf4j.proto.Wire.LE32;
import static io.nvmf4j.proto.Wire.U8;

import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Wire;
import java.lang.foreign.MemorySegment;

/**
 * Reads and writes PDU headers in place (TCP Transport 1.0 section 3.6.2). A PDU is a header, a header digest, padding,
 * data and a data digest. Readers return what the peer sent, unchecked. Writers set every byte of what they write.
 */
public final class TcpPdu {
    public static final int IC_REQUEST = 0;
    public static final int IC_RESPONSE = 1;
    public static final int H2C_TERMINATE = 2;
    public static final int C2H_TERMINATE = 3;
    public static final int COMMAND = 4;
    public static final int RESPONSE = 5;
    public static final int H2C_DATA = 6;
    public static final int C2H_DATA = 7;
    public static final int R2T = 9;

    /** Flags. The two digest bits mean the same in the DGST field of an ICReq or ICResp. */
    public static final int HEADER_DIGEST = 1;

    public static final int DATA_DIGEST = 2;
    public static final int LAST = 4;
    public static final int SUCCESS = 8;

    /** The header that all types begin with. A capsule's command or completion follows it. */
    public static final int COMMON_BYTES = 8;

    public static final int IC_BYTES = 128;
    public static final int COMMAND_BYTES = COMMON_BYTES + Command.BYTES;

    /** The header of every type but ICReq, ICResp and the command capsule. */
    public static final int SHORT_BYTES = 24;

    public static final int DIGEST_BYTES = 4;
    public static final int MAX_TERMINATE_BYTES = 152;
    public static final int MAX_ALIGNMENT_BYTES = 128;

    /** The in-capsule data that every target must accept with an admin or Fabrics command. */
    public static final int ADMIN_IN_CAPSULE_BYTES = 8192;

    /** Offsets of fields, by which a termination request points at the faulty one. */
    public static final int TYPE_AT = 0;

    public static final int FLAGS_AT = 1;
    public static final int HLEN_AT = 2;
    public static final int PDO_AT = 3;
    public static final int PLEN_AT = 4;
    public static final int VERSION_AT = 8;
    public static final int ALIGNMENT_AT = 10;
    public static final int DIGESTS_AT = 11;
    public static final int LIMIT_AT = 12;
    public static final int COMMAND_ID_AT = 8;
    public static final int TAG_AT = 10;
    public static final int OFFSET_AT = 12;
    public static final int LENGTH_AT = 16;
    public static final int RESPONSE_ID_AT = 20;

    /** FES: why a connection is terminated. */
    public static final int INVALID_HEADER_FIELD = 1;

    public static final int SEQUENCE_ERROR = 2;
    public static final int HEADER_DIGEST_ERROR = 3;
    public static final int OUT_OF_RANGE = 4;
    public static final int LIMIT_EXCEEDED = 5;
    public static final int UNSUPPORTED_PARAMETER = 6;

    private TcpPdu() {}

    /** The HLEN that a type must have, or 0 for an unknown type. */
    public static int headerBytesOf(int type) {
        return switch (type) {
            case IC_REQUEST, IC_RESPONSE -> IC_BYTES;
            case COMMAND -> COMMAND_BYTES;
            case H2C_TERMINATE, C2H_TERMINATE, RESPONSE, H2C_DATA, C2H_DATA, R2T -> SHORT_BYTES;
            default -> 0;
        };
    }

    public static int type(MemorySegment pdu, long at) {
        return u8(pdu, at + TYPE_AT);
    }

    public static int flags(MemorySegment pdu, long at) {
        return u8(pdu, at + FLAGS_AT);
    }

    /** HLEN. */
    public static int headerBytes(MemorySegment pdu, long at) {
        return u8(pdu, at + HLEN_AT);
    }

    /** PDO: where in the PDU its data starts. */
    public static int dataStart(MemorySegment pdu, long at) {
        return u8(pdu, at + PDO_AT);
    }

    /** PLEN. */
    public static long totalBytes(MemorySegment pdu, long at) {
        return u32(pdu, at + PLEN_AT);
    }

    public static void putCommon(MemorySegment pdu, long at, int type, int flags, int dataStart, int totalBytes) {
        pdu.set(LE32, at, type | flags << 8 | headerBytesOf(type) << 16 | dataStart << 24);
        pdu.set(LE32, at + PLEN_AT, totalBytes);
    }

    /** PFV of an ICReq or ICResp. */
    public static int version(MemorySegment pdu, long at) {
        return u16(pdu, at + VERSION_AT);
    }

    /** HPDA or CPDA: the sender of this PDU wants data to start at a multiple of this. */
    public static int alignmentBytes(MemorySegment pdu, long at) {
        return (u8(pdu, at + ALIGNMENT_AT) + 1) * 4;
    }

    /** DGST, without its reserved bits. */
    public static int digests(MemorySegment pdu, long at) {
        return u8(pdu, at + DIGESTS_AT) & (HEADER_DIGEST | DATA_DIGEST);
    }

    /** MAXH2CDATA of an ICResp. */
    public static long maxDataBytes(MemorySegment pdu, long at) {
        return u32(pdu, at + LIMIT_AT);
    }

    /** Asks for no padding, and for one R2T at a time per command. */
    public static void putIcRequest(MemorySegment pdu, long at, int digests) {
        putIc(pdu, at, IC_REQUEST, digests, 0);
    }

    /** Asks for no padding. */
    public static void putIcResponse(MemorySegment pdu, long at, int digests, int maxDataBytes) {
        putIc(pdu, at, IC_RESPONSE, digests, maxDataBytes);
    }

    /** CCCID of a data PDU or an R2T. */
    public static int commandId(MemorySegment pdu, long at) {
        return u16(pdu, at + COMMAND_ID_AT);
    }

    /** TTAG. */
    public static int tag(MemorySegment pdu, long at) {
        return u16(pdu, at + TAG_AT);
    }

    /** DATAO or R2TO. */
    public static long offsetBytes(MemorySegment pdu, long at) {
        return u32(pdu, at + OFFSET_AT);
    }

    /** DATAL or R2TL. */
    public static long lengthBytes(MemorySegment pdu, long at) {
        return u32(pdu, at + LENGTH_AT);
    }

    /** Writes what follows the common header in a data PDU or an R2T. */
    public static void putTransfer(
            MemorySegment pdu, long at, int commandId, int tag, int offsetBytes, int lengthBytes) {
        pdu.set(LE32, at + COMMAND_ID_AT, commandId | tag << 16);
        pdu.set(LE32, at + OFFSET_AT, offsetBytes);
        pdu.set(Wire.LE64, at + LENGTH_AT, Integer.toUnsignedLong(lengthBytes));
    }

    /** Writes a termination request that quotes the faulty header, or as much as fits, and returns its length. */
    public static int putTerminate(
            MemorySegment pdu, long at, int type, int status, int information, MemorySegment faulty) {
        int quotedBytes = (int) Math.min(faulty.byteSize(), MAX_TERMINATE_BYTES - SHORT_BYTES);
        pdu.asSlice(at, SHORT_BYTES).fill((byte) 0);
        putCommon(pdu, at, type, 0, 0, SHORT_BYTES + quotedBytes);
        pdu.set(LE16, at + 8, (short) status);
        pdu.set(LE32, at + 10, information);
        MemorySegment.copy(faulty, 0, pdu, at + SHORT_BYTES, quotedBytes);
        return SHORT_BYTES + quotedBytes;
    }

    /** FES. */
    public static int terminateStatus(MemorySegment pdu, long at) {
        return u16(pdu, at + 8);
    }

    /** FEI. */
    public static long terminateInformation(MemorySegment pdu, long at) {
        return u32(pdu, at + 10);
    }

    /** A termination request in words. */
    public static String describeTerminate(MemorySegment pdu, long at) {
        int status = terminateStatus(pdu, at);
        return switch (status) {
            case INVALID_HEADER_FIELD -> "Invalid PDU Header Field at byte " + terminateInformation(pdu, at);
            case SEQUENCE_ERROR -> "PDU Sequence Error";
            case HEADER_DIGEST_ERROR -> "Header Digest Error";
            case OUT_OF_RANGE -> "Data Transfer Out of Range";
            case LIMIT_EXCEEDED -> "Data Transfer Limit Exceeded";
            case UNSUPPORTED_PARAMETER -> "Unsupported Parameter at byte " + terminateInformation(pdu, at);
            default -> "fatal error status " + status;
        };
    }

    private static void putIc(MemorySegment pdu, long at, int type, int digests, int limit) {
        pdu.asSlice(at, IC_BYTES).fill((byte) 0);
        putCommon(pdu, at, type, 0, 0, IC_BYTES);
        pdu.set(U8, at + DIGESTS_AT, (byte) digests);
        pdu.set(LE32, at + LIMIT_AT, limit);
    }

    private static int u8(MemorySegment pdu, long at) {
        return Byte.toUnsignedInt(pdu.get(U8, at));
    }

    private static int u16(MemorySegment pdu, long at) {
        return Short.toUnsignedInt(pdu.get(LE16, at));
    }

    private static long u32(MemorySegment pdu, long at) {
        return Integer.toUnsignedLong(pdu.get(LE32, at));
    }
}
