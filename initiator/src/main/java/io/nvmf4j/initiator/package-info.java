/**
 * Opens an NVMe namespace over RDMA or TCP as a disk. Start at {@link io.nvmf4j.initiator.BlockDevice}. {@link
 * io.nvmf4j.initiator.Discovery} finds namespaces, and {@link io.nvmf4j.initiator.Options} says how to connect. Each
 * type says which threads may use it.
 */
package io.nvmf4j.initiator;
