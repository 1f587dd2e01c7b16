/**
 * The host's side of NVMe/RDMA. Start with {@link io.nvmf4j.rdma.host.RdmaSession}, which makes an
 * {@code ActiveConnection} for each queue on the control reactor. Commands then go through {@code RdmaHostQueue}, on
 * the queue's own reactor.
 */
package io.nvmf4j.rdma.host;
