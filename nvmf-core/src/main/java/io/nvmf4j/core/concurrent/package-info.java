/**
 * Futures and executors for the control path, which moves blocking work off the reactors. Everything here is
 * thread-safe and may allocate. Start with {@link io.nvmf4j.core.concurrent.Futures}.
 */
package io.nvmf4j.core.concurrent;
