/**
 * Records commands and responses in a pcapng file for Wireshark, by wrapping the transports. Reactors add records to a
 * ring, and one thread for each file writes them. Start with {@link io.nvmf4j.core.trace.Trace}.
 */
package io.nvmf4j.core.trace;
