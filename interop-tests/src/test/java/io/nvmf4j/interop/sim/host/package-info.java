/** The programs that use the target: on our library, in the manner of Linux, and slow ones. */
package io.nvmf4j.interop.sim.host;
