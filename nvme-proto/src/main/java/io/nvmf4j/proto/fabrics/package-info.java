/**
 * Fabrics commands, names and addresses, and the formats of the RDMA and TCP transports. Any thread may use them. Start
 * at {@link Fabrics}.
 */
package io.nvmf4j.proto.fabrics;
