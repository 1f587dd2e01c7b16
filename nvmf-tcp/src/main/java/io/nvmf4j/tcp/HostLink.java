package io.nvmf4j.tcp;

import io.nvmf4j.tcp.socket.TcpSocket;

/**
 * A host's connection after its handshake. The queue's owner uses it, and the session keeps it in order to cut it.
 *
 * @param maxDataBytes the most that the target takes in one data PDU
 */
record HostLink(TcpSocket socket, PduFraming framing, int maxDataBytes, BufferAccessGuard gate) {}
