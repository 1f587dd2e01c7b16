/**
 * The selftest command. Start at {@link io.nvmf4j.cli.selftest.SelftestCommand}. A {@code Selftest} on the main thread
 * takes the steps of a {@code Plan} in turn, runs each on another thread, and rewrites the report after each.
 */
package io.nvmf4j.cli.selftest;
