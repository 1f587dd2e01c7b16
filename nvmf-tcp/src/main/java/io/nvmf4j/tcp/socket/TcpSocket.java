package io.nvmf4j.tcp.socket;

import java.net.InetSocketAddress;

/**
 * One end of a TCP connection. One thread at a time uses it, except for {@link #abort}. Sending and receiving never
 * wait or allocate. They return a count of bytes or a negated error number, which is EAGAIN if the call would block.
 */
public interface TcpSocket {
    /** The descriptor for a reactor to watch. */
    int fd();

    InetSocketAddress local();

    InetSocketAddress remote();

    /** Fills the ranges in order. 0 is the end of the stream. */
    long receive(IoVector into);

    long send(IoVector from);

    /**
     * Ends the connection and drops unsent data, but keeps the descriptor. Any thread may call it, even after close.
     */
    void abort();

    /** Releases the descriptor. What was sent before is still delivered. Idempotent. */
    void close();
}
