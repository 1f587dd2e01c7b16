/**
 * Takes a new connection to its controller: admission, Connect and DH-HMAC-CHAP. Each queue's own reactor receives the
 * commands, and the control reactor decides on them. Start at {@link
 * io.nvmf4j.target.internal.fabrics.ListenerAcceptor}.
 */
package io.nvmf4j.target.internal.fabrics;
