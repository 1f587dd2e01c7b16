/** The deterministic simulator that docs/testing.md describes. Start at {@code Run}, which is one seed. */
package io.nvmf4j.interop.sim;
