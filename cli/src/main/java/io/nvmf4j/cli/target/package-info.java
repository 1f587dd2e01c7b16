/**
 * The commands that run or manage a target: serve, status, reload and config. They run on the main thread, and the
 * daemon module does the work. Start at {@link io.nvmf4j.cli.target.ServeCommand}.
 */
package io.nvmf4j.cli.target;
