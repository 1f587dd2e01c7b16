/** The simulated clock, threads, processes and networks. The fuzzers run in this world too. */
package io.nvmf4j.interop.sim.world;
