/**
 * The nvmf4j command. Start at {@link io.nvmf4j.cli.Main}, which runs one subcommand on the main thread.
 */
package io.nvmf4j.cli;
