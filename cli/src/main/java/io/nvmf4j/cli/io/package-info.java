/**
 * A command's contact with its process: streams, log, signals and exit status. Any thread may use it. Start at {@link
 * io.nvmf4j.cli.io.Console}.
 */
package io.nvmf4j.cli.io;
