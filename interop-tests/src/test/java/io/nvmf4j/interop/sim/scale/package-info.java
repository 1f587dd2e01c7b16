/** The real target with a thousand light hosts, in the simulator's world. */
package io.nvmf4j.interop.sim.scale;
