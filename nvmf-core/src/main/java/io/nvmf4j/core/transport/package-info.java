/**
 * The interfaces between a transport (RDMA or TCP) and the host or target above it. Connections are set up on the
 * control reactor, and each queue then belongs to one reactor. Start with {@link io.nvmf4j.core.transport.HostQueue}
 * and {@link io.nvmf4j.core.transport.TargetQueue}.
 */
package io.nvmf4j.core.transport;
