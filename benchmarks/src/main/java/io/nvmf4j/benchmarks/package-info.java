/** Side-by-side runs with SPDK and Linux, and microbenchmarks. */
@NullMarked
package io.nvmf4j.benchmarks;

import org.jspecify.annotations.NullMarked;
