/**
 * Non-blocking TCP sockets that transfer native memory without allocating, as interfaces that tests can simulate. One
 * reactor at a time uses a socket. Start with {@link io.nvmf4j.tcp.socket.Sockets}.
 */
package io.nvmf4j.tcp.socket;
