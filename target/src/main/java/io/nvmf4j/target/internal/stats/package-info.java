/**
 * Counts I/O commands and their latency. Each counter has one reactor as its only writer, and the control reactor reads
 * them all. Start at {@link io.nvmf4j.target.internal.stats.IoMeter}.
 */
package io.nvmf4j.target.internal.stats;
