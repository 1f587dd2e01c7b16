package io.nvmf4j.core.transport;

/**
 * The RDMA device on which a connection arrived, as far as a target must fit itself to it.
 *
 * @param numaNode -1 if it is not known
 */
public record TransportDevice(String name, int numaNode, TargetCosts costs) {}
