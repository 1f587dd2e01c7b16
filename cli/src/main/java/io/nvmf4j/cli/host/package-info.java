/**
 * The smaller commands that act as a host: discover, info and demo. They run on the main thread. {@link
 * io.nvmf4j.cli.host.InfoCommand} is the simplest.
 */
package io.nvmf4j.cli.host;
