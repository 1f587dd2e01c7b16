/**
 * The control socket with its client, and the metrics endpoint. Each connection has its own thread. Start at {@link
 * io.nvmf4j.daemon.control.ControlServer}.
 */
package io.nvmf4j.daemon.control;
