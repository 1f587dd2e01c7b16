/**
 * The NVMe over TCP transport, which is found as a service. A connection starts as a {@code TcpHandshake} on the
 * control reactor, and then becomes a {@code TcpHostQueue} or {@code TcpTargetQueue} on the queue's own reactor. Start
 * with {@link io.nvmf4j.tcp.TcpTransport}. The PDU layouts are in {@link io.nvmf4j.proto.fabrics.TcpPdu}.
 */
package io.nvmf4j.tcp;
