package io.nvmf4j.tcp;

import io.nvmf4j.proto.fabrics.TcpPdu;

/**
 * A fatal transport error (NVMe over TCP Transport Specification, section 3.5): the peer sent an invalid PDU, and the
 * connection ends. The message says what the peer sent.
 */
final class PduException extends Exception {
    private static final long serialVersionUID = 1;

    /** FES and FEI for the H2CTermReq or C2HTermReq PDU (sections 3.6.2.4 and 3.6.2.5). */
    final int status;

    final int information;

    PduException(int status, int information, String sent) {
        super(sent, null, false, false);
        this.status = status;
        this.information = information;
    }

    static PduException field(int offsetBytes, String sent) {
        return new PduException(TcpPdu.INVALID_HEADER_FIELD, offsetBytes, sent);
    }

    static PduException of(int status, String sent) {
        return new PduException(status, 0, sent);
    }
}
