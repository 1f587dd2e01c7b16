/** Simulated disks, and the judge of what their blocks may hold. */
package io.nvmf4j.interop.sim.storage;
