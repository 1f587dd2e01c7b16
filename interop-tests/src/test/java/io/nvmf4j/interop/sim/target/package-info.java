/** The real target in the simulated world, with its configuration and the operator who changes it. */
package io.nvmf4j.interop.sim.target;
