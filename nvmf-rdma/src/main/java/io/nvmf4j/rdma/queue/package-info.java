/**
 * What the host and the target share: a queue pair with its work requests, completions and teardown. Start with
 * {@link io.nvmf4j.rdma.queue.RdmaQueue}, which runs on the queue's reactor. {@link io.nvmf4j.rdma.queue.CmConnection}
 * creates and releases its resources on set-up threads.
 */
package io.nvmf4j.rdma.queue;
