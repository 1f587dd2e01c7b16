package io.nvmf4j.tcp;

import io.nvmf4j.proto.TcpPdu;

/** A PDU that breaks the protocol, which ends its connection. The message says what the peer sent. */
final class PduException extends Exception {
    private static final long serialVersionUID = 1;

    /** FES and FEI of the termination request. */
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
