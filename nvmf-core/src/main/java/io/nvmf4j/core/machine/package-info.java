/**
 * Inspects this machine: its RDMA devices and routes, to explain why a connection fails, and its CPUs and NUMA nodes, to
 * place reactors. Inspecting may block, so it never runs on a reactor. Start with {@link
 * io.nvmf4j.core.machine.RdmaSetup} or {@link io.nvmf4j.core.machine.CpuTopology}.
 */
package io.nvmf4j.core.machine;
