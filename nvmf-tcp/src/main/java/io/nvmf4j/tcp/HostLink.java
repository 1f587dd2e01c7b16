package io.nvmf4j.tcp;

import io.nvmf4j.tcp.socket.Socket;

/**
 * A host's connection after its handshake. The queue's owner uses it, and the session keeps it in order to cut it.
 *
 * @param maxDataBytes the most that the target takes in one data PDU
 */
record HostLink(Socket socket, Framing framing, int maxDataBytes, MemoryGate gate) {}
