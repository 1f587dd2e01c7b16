/**
 * Fuzzers of the target and of the host, which run under Jazzer. Each input runs on one thread in the simulator's
 * world. Start at {@code Fuzzer}; {@code Fuzz} is the command.
 */
package io.nvmf4j.interop.fuzz;
