/**
 * The C library, error numbers, the processor's architecture and the clock. It has no thread of its own.
 * Start with {@link io.nvmf4j.core.os.Libc}.
 */
package io.nvmf4j.core.os;
