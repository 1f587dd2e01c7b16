/**
 * The target's side of NVMe/RDMA. Start with {@link io.nvmf4j.rdma.target.RdmaListener}, which makes a
 * {@code PassiveConnection} for each request on the control reactor. Commands then arrive at {@code RdmaTargetQueue},
 * on the queue's own reactor. {@code TargetMemory} decides how a queue receives and transfers: through a
 * {@code SharedReceiveGroup} or its own receives, and by {@code DirectTransfers} or, on iWARP, {@code StagedTransfers}.
 */
package io.nvmf4j.rdma.target;
