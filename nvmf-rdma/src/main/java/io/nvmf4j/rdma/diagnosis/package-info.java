/**
 * Explains RDMA failures. {@link io.nvmf4j.rdma.diagnosis.RdmaErrors} describes an error number or an event, on any
 * thread. {@link io.nvmf4j.rdma.diagnosis.RdmaDiagnostics} examines the machine, so it runs on a set-up thread.
 */
package io.nvmf4j.rdma.diagnosis;
