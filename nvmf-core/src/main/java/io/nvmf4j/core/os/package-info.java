/**
 * The C library, error numbers and the clock. It has no thread of its own, and depends on nothing else in nvmf4j. Start
 * with {@link io.nvmf4j.core.os.Libc}.
 */
package io.nvmf4j.core.os;
