/**
 * The base class of the commands, and the options that several of them share. The main thread owns them. Start at
 * {@link io.nvmf4j.cli.options.Subcommand}.
 */
package io.nvmf4j.cli.options;
