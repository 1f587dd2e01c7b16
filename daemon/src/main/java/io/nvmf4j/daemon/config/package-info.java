/**
 * Reads and checks a configuration file, on the caller's thread. Start at {@link io.nvmf4j.daemon.config.ConfigFile}.
 * It parses TOML, or translates nvmetcli's JSON, into nodes, and {@code ConfigReader} turns those into an immutable
 * {@link io.nvmf4j.daemon.config.Config}.
 */
package io.nvmf4j.daemon.config;
