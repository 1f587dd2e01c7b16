/**
 * A running target's status, as tables, JSON and metrics. It runs on the thread of the request, and costs the I/O path
 * nothing. Start at {@link io.nvmf4j.daemon.status.StatusReport}.
 */
package io.nvmf4j.daemon.status;
