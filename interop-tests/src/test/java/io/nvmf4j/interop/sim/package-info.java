/**
 * The deterministic simulator that docs/testing.md describes. It runs on one thread. Start at {@code Run}, one seed.
 */
package io.nvmf4j.interop.sim;
