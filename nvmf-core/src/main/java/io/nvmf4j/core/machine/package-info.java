/**
 * Inspects this machine's RDMA devices and routes, to explain why a connection fails. Its calls may block, so they
 * never run on a reactor. Start with {@link io.nvmf4j.core.machine.RdmaSetup}.
 */
package io.nvmf4j.core.machine;
