/**
 * Native memory for I/O, and the limits on it. Regions are allocated on the control path, and the data path only refers
 * to ranges of them. Start with {@link io.nvmf4j.core.memory.Region}.
 */
package io.nvmf4j.core.memory;
