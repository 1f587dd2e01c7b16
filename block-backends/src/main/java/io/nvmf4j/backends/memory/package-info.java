/**
 * The memory and null backends. Their I/O never blocks, so it runs on the reactor that submits it. Start at {@code
 * InlineBackend}.
 */
package io.nvmf4j.backends.memory;
