/**
 * The NVMe over RDMA transport, which is found as a service. Start with {@link io.nvmf4j.rdma.RdmaTransport}: it opens
 * sessions in {@code host} and listeners in {@code target}. Both build on {@code queue}, which uses the devices through
 * {@code verbs}.
 */
package io.nvmf4j.rdma;
