package io.nvmf4j.tcp;

import io.nvmf4j.tcp.socket.TcpSocket;

/**
 * A host's connection after ICResp. The queue uses it, and the session keeps it so that it can abort it.
 *
 * @param maxDataBytes MAXH2CDATA: the most data that the target accepts in one H2CData PDU
 */
record InitializedConnection(TcpSocket socket, PduFraming framing, int maxDataBytes, BufferAccessGuard guard) {}
