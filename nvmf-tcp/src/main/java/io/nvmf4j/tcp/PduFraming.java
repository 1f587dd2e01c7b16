package io.nvmf4j.tcp;

import io.nvmf4j.proto.Wire;
import io.nvmf4j.proto.fabrics.TcpPdu;
import java.lang.foreign.MemorySegment;

/**
 * The settings that ICReq and ICResp negotiated, and the checks of PDU headers that depend on them. Section numbers
 * refer to the NVMe over TCP Transport Specification.
 *
 * @param digests DGST: which digests are enabled (section 3.3.1.1)
 * @param alignmentBytes the peer's HPDA or CPDA: data must start at a multiple of this (sections 3.6.2.2, 3.6.2.3)
 */
record PduFraming(End end, int digests, int alignmentBytes) {
    /** Which end this is. */
    enum End {
        HOST("target", TcpPdu.H2C_TERMINATE, TcpPdu.C2H_TERMINATE),
        TARGET("host", TcpPdu.C2H_TERMINATE, TcpPdu.H2C_TERMINATE);

        final String peer;
        final int ownTerminate;
        final int peerTerminate;

        End(String peer, int ownTerminate, int peerTerminate) {
            this.peer = peer;
            this.ownTerminate = ownTerminate;
            this.peerTerminate = peerTerminate;
        }

        String describeTermination(MemorySegment pdu, long at) {
            return "the " + peer + " terminated the connection: " + TcpPdu.describeTerminate(pdu, at);
        }

        String describeViolation(PduException violation) {
            return "the " + peer + " sent " + violation.getMessage();
        }
    }

    int headerDigestBytes() {
        return (digests & TcpPdu.HEADER_DIGEST) != 0 ? TcpPdu.DIGEST_BYTES : 0;
    }

    int dataDigestBytes() {
        return (digests & TcpPdu.DATA_DIGEST) != 0 ? TcpPdu.DIGEST_BYTES : 0;
    }

    /** Checks the type and HLEN of a PDU's common header. Returns the length of the whole header with its digest. */
    int checkStart(MemorySegment pdu, long at) throws PduException {
        int type = TcpPdu.type(pdu, at);
        int headerBytes = TcpPdu.headerBytesOf(type);
        // PDUs from the controller have odd types, and those from the host even types.
        if (headerBytes == 0 || (type & 1) != (end.peerTerminate & 1)) {
            throw PduException.field(TcpPdu.TYPE_AT, "a PDU of the invalid type " + type);
        }
        if (headerBytes == TcpPdu.IC_BYTES) {
            throw PduException.of(TcpPdu.SEQUENCE_ERROR, "a second handshake");
        }
        if (TcpPdu.headerBytes(pdu, at) != headerBytes) {
            throw PduException.field(
                    TcpPdu.HLEN_AT,
                    "a PDU of type " + type + " with a header length of " + TcpPdu.headerBytes(pdu, at));
        }
        if (type == end.peerTerminate) {
            return headerBytes;
        }
        if (((TcpPdu.flags(pdu, at) ^ digests) & TcpPdu.HEADER_DIGEST) != 0) {
            throw PduException.field(TcpPdu.FLAGS_AT, "a header digest flag that differs from the handshake's");
        }
        return headerBytes + headerDigestBytes();
    }

    /** Checks HDGST, PLEN and PDO of any PDU but a termination request. Returns the length of the PDU's data. */
    long checkHeader(MemorySegment pdu, long at, int withDigestBytes, PduDigest crc) throws PduException {
        if (headerDigestBytes() != 0) {
            int headerBytes = withDigestBytes - TcpPdu.DIGEST_BYTES;
            int digest = pdu.get(Wire.LE32, at + headerBytes);
            if (digest != crc.of(pdu.address() + at, headerBytes)) {
                throw new PduException(
                        TcpPdu.HEADER_DIGEST_ERROR,
                        digest,
                        "a header that fails its digest. If this recurs, check the network's cables and adapters");
            }
        }
        long totalBytes = TcpPdu.totalBytes(pdu, at);
        if (totalBytes == withDigestBytes) {
            return 0;
        }
        int type = TcpPdu.type(pdu, at);
        int dataStart = TcpPdu.dataStart(pdu, at);
        long dataBytes = totalBytes - dataStart - dataDigestBytes();
        if (dataBytes <= 0 || totalBytes < withDigestBytes || type == TcpPdu.RESPONSE || type == TcpPdu.R2T) {
            throw PduException.field(TcpPdu.PLEN_AT, "a PDU of type " + type + " with a length of " + totalBytes);
        }
        if (dataStart < withDigestBytes) {
            throw PduException.field(TcpPdu.PDO_AT, "data that starts at byte " + dataStart + ", inside its header");
        }
        if (((TcpPdu.flags(pdu, at) ^ digests) & TcpPdu.DATA_DIGEST) != 0) {
            throw PduException.field(TcpPdu.FLAGS_AT, "a data digest flag that differs from the handshake's");
        }
        return dataBytes;
    }

    /** Checks DATAO and DATAL of an H2CData or C2HData PDU (sections 3.6.2.8 and 3.6.2.9). */
    static void checkData(MemorySegment pdu, long at, long dataBytes, int doneBytes, int totalBytes)
            throws PduException {
        if (dataBytes == 0 || TcpPdu.lengthBytes(pdu, at) != dataBytes) {
            throw PduException.field(
                    TcpPdu.LENGTH_AT,
                    "a data PDU that claims " + TcpPdu.lengthBytes(pdu, at) + " bytes and holds " + dataBytes);
        }
        checkRange(pdu, at, doneBytes, totalBytes);
    }

    /**
     * Checks that a data PDU or an R2T continues where its transfer has reached, and stays within it (section 3.3.2).
     */
    static void checkRange(MemorySegment pdu, long at, int doneBytes, int totalBytes) throws PduException {
        long offsetBytes = TcpPdu.offsetBytes(pdu, at);
        long lengthBytes = TcpPdu.lengthBytes(pdu, at);
        if (offsetBytes != doneBytes || lengthBytes == 0 || lengthBytes > totalBytes - doneBytes) {
            throw PduException.of(
                    TcpPdu.OUT_OF_RANGE,
                    "a range of " + lengthBytes + " bytes at offset " + offsetBytes
                            + " for a transfer that has reached " + doneBytes + " of " + totalBytes);
        }
    }

    /** Writes the common header and the digest of a PDU whose other fields are set. Returns where its data starts. */
    int finishHeader(MemorySegment pdu, long at, int type, int flags, int dataBytes, PduDigest crc) {
        int headerBytes = TcpPdu.headerBytesOf(type);
        int end = headerBytes + headerDigestBytes();
        if (dataBytes == 0) {
            TcpPdu.putCommon(pdu, at, type, flags | digests & TcpPdu.HEADER_DIGEST, 0, end);
        } else {
            for (; alignmentBytes > Integer.BYTES && end % alignmentBytes != 0; end += Integer.BYTES) {
                pdu.set(Wire.LE32, at + end, 0);
            }
            TcpPdu.putCommon(pdu, at, type, flags | digests, end, end + dataBytes + dataDigestBytes());
        }
        if (headerDigestBytes() != 0) {
            pdu.set(Wire.LE32, at + headerBytes, crc.of(pdu.address() + at, headerBytes));
        }
        return end;
    }
}
