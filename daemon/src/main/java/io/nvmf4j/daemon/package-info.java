/**
 * Runs a target as a service, with its control socket, its metrics endpoint and its notices to systemd. The main thread
 * starts and closes it. Start reading at {@link io.nvmf4j.daemon.Daemon}.
 */
package io.nvmf4j.daemon;
