/**
 * The perf command. Start at {@link io.nvmf4j.cli.perf.Measurement}, which runs on the main thread. It makes a task for
 * each I/O in flight, and a runner issues the tasks' I/O from threads of its own.
 */
package io.nvmf4j.cli.perf;
