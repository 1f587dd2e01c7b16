/**
 * The copy command, which runs on the main thread. Start at {@link io.nvmf4j.cli.copy.CopyCommand}: it opens a source
 * and a sink, and {@code Copier} moves the data.
 */
package io.nvmf4j.cli.copy;
