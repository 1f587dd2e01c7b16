/** The simulated hosts: programs on the library ({@code Client}), a model of Linux's host, and slow hosts. */
package io.nvmf4j.interop.sim.host;
