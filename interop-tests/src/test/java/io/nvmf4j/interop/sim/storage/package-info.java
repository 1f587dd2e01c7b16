/** Simulated disks. {@code DiskHistory} checks what their blocks may hold. */
package io.nvmf4j.interop.sim.storage;
