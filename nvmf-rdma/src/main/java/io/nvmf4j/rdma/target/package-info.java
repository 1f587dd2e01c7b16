/**
 * The target's side of NVMe/RDMA. Start with {@link io.nvmf4j.rdma.target.RdmaListener}, which makes a
 * {@code PassiveConnection} for each request on the control reactor. Commands then arrive at {@code RdmaTargetQueue},
 * on the queue's own reactor.
 */
package io.nvmf4j.rdma.target;
