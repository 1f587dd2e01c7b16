/**
 * Runs nvmf4j beside SPDK and Linux, as separate processes that one thread starts and measures in turn. Start at
 * {@link Suite}, which lists the rows.
 */
@NullMarked
package io.nvmf4j.benchmarks;

import org.jspecify.annotations.NullMarked;
