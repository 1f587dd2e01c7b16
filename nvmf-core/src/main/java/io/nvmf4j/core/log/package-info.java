/**
 * Logging that a peer or a recurring bug cannot flood. Any thread may log, but the data path does not. Start with
 * {@link io.nvmf4j.core.log.QuietLog}.
 */
package io.nvmf4j.core.log;
